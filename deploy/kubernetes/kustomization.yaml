# Make the Secret `checkrein` first: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, statefulset.yaml]
images:
  - name: checkrein
    newName: registry.example.com/checkrein # where you pushed it
    newTag: latest
# The name gets a digest of the file, so a change restarts the pod.
configMapGenerator:
  - name: checkrein
    files: [config.yaml]
