apiVersion: v1
kind: Service
metadata:
  name: checkrein
spec:
  selector: {app.kubernetes.io/name: checkrein, app.kubernetes.io/component: receiver}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: otlp-http, port: 4318}
---
apiVersion: v1
kind: Service
metadata:
  name: checkrein-web
spec:
  selector: {app.kubernetes.io/name: checkrein, app.kubernetes.io/component: web}
  ports:
    - {name: web, port: 4319, targetPort: web}
