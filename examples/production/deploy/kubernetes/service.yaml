# Apply migration.yaml first. The Secret `notes` holds DATABASE_URL, REDIS_URL and NATS_URL, and
# OTEL_EXPORTER_OTLP_ENDPOINT if there is a collector.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notes
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: notes
  template:
    metadata:
      labels:
        app.kubernetes.io/name: notes
    spec:
      # Above LIFESPAN_STOP_TIMEOUT, which is 25s here. Its first 5s are the drain, in place of a
      # preStop sleep.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      containers:
        - name: notes
          image: notes:0.1.0
          envFrom:
            - secretRef:
                name: notes
          # The three replicas share the nightly report: one of them runs it.
          env:
            - name: REPORT_ZONE
              value: Europe/Berlin
          ports:
            - name: http
              containerPort: 3000
            - name: probes
              containerPort: 3001
          # The probe port answers from before the first step, so a slow start needs no startupProbe.
          livenessProbe:
            httpGet:
              path: /livez
              port: probes
            periodSeconds: 10
            timeoutSeconds: 2
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            periodSeconds: 2
            # A check may take 1s, which is all of the default.
            timeoutSeconds: 2
          # Puts the report of a failed start into `kubectl describe pod`.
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
---
apiVersion: v1
kind: Service
metadata:
  name: notes
spec:
  selector:
    app.kubernetes.io/name: notes
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: notes
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: notes
