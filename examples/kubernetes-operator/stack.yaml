# For the Pulumi Kubernetes Operator, version 2. It expects a service account named pulumi, and a secret
# named gpus with the two keys below.
apiVersion: pulumi.com/v1
kind: Stack
metadata:
  name: gpus-prod
spec:
  serviceAccountName: pulumi
  stack: your-organisation/gpus/prod
  projectRepo: https://git.example.com/platform/gpus.git
  branch: main
  envRefs:
    PULUMI_ACCESS_TOKEN:
      type: Secret
      secret: { name: gpus, key: pulumiAccessToken }
    PENDRA_API_KEY:
      type: Secret
      secret: { name: gpus, key: pendraApiKey }
  # A plain up finds a GPU that was stopped, so running it again is all the drift check needed.
  continueResyncOnCommitMatch: true
  resyncFrequencySeconds: 600
  # Deleting this object stops the GPUs. Without runProgram the operator destroys from a stub project, where
  # pulumi-pendra isn't installed, and they would go on billing.
  destroyOnFinalize: true
  runProgram: true
