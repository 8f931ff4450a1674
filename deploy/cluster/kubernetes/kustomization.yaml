# Make the Secret `checkrein` first: see docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [roles.yaml, services.yaml]
patches:
  - path: pod.yaml
    target: {kind: Deployment}
images:
  - name: checkrein
    newName: registry.example.com/checkrein # built with EXTRAS=cluster
    newTag: latest
# The name gets a digest of the file, so a change restarts the pods.
configMapGenerator:
  - name: checkrein
    files: [config.yaml]
