# What differs between the roles. pod.yaml has the rest.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkrein-receiver
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: checkrein, app.kubernetes.io/component: receiver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: checkrein, app.kubernetes.io/component: receiver}
    spec:
      containers:
        - name: checkrein
          args: [serve, --host, 0.0.0.0, --role, receiver]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkrein-worker
spec:
  replicas: 3 # at most one for each partition
  selector:
    matchLabels: {app.kubernetes.io/name: checkrein, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: checkrein, app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: checkrein
          args: [serve, --host, 0.0.0.0, --role, worker]
          resources:
            requests: {cpu: "1", memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkrein-web
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: checkrein, app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/name: checkrein, app.kubernetes.io/component: web}
    spec:
      containers:
        - name: checkrein
          args: [serve, --host, 0.0.0.0, --role, web]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
