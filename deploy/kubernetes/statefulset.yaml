apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: checkrein
  labels: {app.kubernetes.io/name: checkrein}
spec:
  serviceName: checkrein
  replicas: 1 # a second would see only a part of each run
  selector:
    matchLabels: {app.kubernetes.io/name: checkrein}
  template:
    metadata:
      labels: {app.kubernetes.io/name: checkrein}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: checkrein
          image: checkrein
          env:
            - {name: CHECKREIN_CONFIG, value: /etc/checkrein/config.yaml}
          envFrom:
            - secretRef: {name: checkrein}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: web, containerPort: 4319}
          startupProbe:
            tcpSocket: {port: web}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: web}
            timeoutSeconds: 5
          # Not /healthz: that fails on a full disk, which a restart does not mend.
          livenessProbe:
            tcpSocket: {port: web}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/checkrein}
            - {name: config, mountPath: /etc/checkrein, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: checkrein}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
