apiVersion: batch/v1
kind: Job
metadata:
  # A Job's template cannot be changed, so each release has a Job of its own.
  name: notes-migrate-0-1-0
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        # Not `notes`, which the Service would send requests to.
        app.kubernetes.io/name: notes-migrate
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: migrate
          image: notes:0.1.0
          args: [migrate]
          envFrom:
            - secretRef:
                name: notes
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
            limits:
              memory: 256Mi
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
