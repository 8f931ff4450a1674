apiVersion: v1
kind: Service
metadata:
  name: checkrein
  labels: {app.kubernetes.io/name: checkrein}
spec:
  selector: {app.kubernetes.io/name: checkrein}
  # The one pod goes on accepting records, and showing its metrics, while its processor fails.
  publishNotReadyAddresses: true
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
    - {name: web, port: 4319, targetPort: web}
