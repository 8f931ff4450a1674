# Checkrein's own configuration. Exporters and receivers of alerts go here too.
version: 1

listen:
  public_url: http://localhost:4319 # for links in alerts; right for `kubectl port-forward`

# Together these must fit the volume in statefulset.yaml, with room to spare.
retention:
  journal_mb: 1024
  store_mb: 4096
