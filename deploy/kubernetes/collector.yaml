# One collector on SQLite. Push the image of deploy/docker/Dockerfile, name it below, and run:
#   kubectl create secret generic fleetprof --from-literal=token="$(openssl rand -hex 24)" \
#     --from-literal=ingest-token="$(openssl rand -hex 24)"
#   kubectl apply -f collector.yaml
#   kubectl port-forward service/fleetprof 7410
apiVersion: v1
kind: Service
metadata:
  name: fleetprof
spec:
  selector:
    app.kubernetes.io/name: fleetprof
  ports:
    - name: http
      port: 7410
      targetPort: http
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fleetprof
spec:
  serviceName: fleetprof
  replicas: 1 # more than one needs FLEETPROF_CLICKHOUSE
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetprof
    spec:
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 7410
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: fleetprof
          image: registry.example.com/fleetprof:0.1.0
          env:
            - name: FLEETPROF_TOKEN
              valueFrom:
                secretKeyRef: { name: fleetprof, key: token }
            - name: FLEETPROF_INGEST_TOKEN
              valueFrom:
                secretKeyRef: { name: fleetprof, key: ingest-token }
            - name: FLEETPROF_MAX_SIZE
              value: 10G
            - name: FLEETPROF_SOCKET
              value: /tmp/agent.sock
            # Behind an ingress, also set FLEETPROF_PUBLIC_URL.
          ports:
            - name: http
              containerPort: 7410
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 30
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: data, mountPath: /var/lib/fleetprof }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 15Gi
