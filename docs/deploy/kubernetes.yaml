# Three shared pollers. Build the image from the Dockerfile beside this file, then:
#   kubectl create configmap toolkit --from-file=toolkit.toml
#   kubectl create secret generic toolkit --from-literal=TOOLKIT_DATABASE_URL=... --from-literal=TOOLKIT_SEARCH_URL=...
#   kubectl apply -f kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolkit-poll
spec:
  replicas: 3
  selector:
    matchLabels: { app: toolkit-poll }
  template:
    metadata:
      labels: { app: toolkit-poll }
    spec:
      terminationGracePeriodSeconds: 20
      automountServiceAccountToken: false
      containers:
        - name: poll
          image: reindex-toolkit
          args: [poll, --shared, --standby, --metrics-port, "9464", --metrics-host, 0.0.0.0, --log-format, json]
          envFrom:
            - secretRef: { name: toolkit }
          ports:
            - { name: metrics, containerPort: 9464 }
          # Whether the process answers. /healthz would also fail during an outage, which no restart mends.
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            # With no subPath, an edit of the ConfigMap reaches the running pollers.
            - { name: config, mountPath: /etc/toolkit, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: toolkit } }
        - { name: scratch, emptyDir: {} }
