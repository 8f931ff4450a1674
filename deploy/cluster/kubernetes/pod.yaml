# A patch for every Deployment in roles.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: checkrein
          image: checkrein
          env:
            - {name: CHECKREIN_CONFIG, value: /etc/checkrein/config.yaml}
          envFrom:
            - secretRef: {name: checkrein}
          ports:
            - {name: web, containerPort: 4319} # every role has /healthz and /metrics there
          startupProbe:
            tcpSocket: {port: web}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: web}
            timeoutSeconds: 5
          # Not /healthz: that fails while Kafka or PostgreSQL is down, which a restart does not mend.
          livenessProbe:
            tcpSocket: {port: web}
          resources:
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/checkrein, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: checkrein}}
        - {name: tmp, emptyDir: {}}
