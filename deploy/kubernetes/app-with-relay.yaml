# A PHP application with a relay beside it. The relay is a sidecar container (Kubernetes 1.29 and
# later): it starts before PHP and gets SIGTERM after PHP has ended, and then forwards its spool.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: shop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop
    spec:
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: fleetprof-relay
          image: registry.example.com/fleetprof:0.1.0
          restartPolicy: Always
          env:
            - name: FLEETPROF_FORWARD
              value: http://fleetprof:7410
            - name: FLEETPROF_INGEST_TOKEN
              valueFrom:
                secretKeyRef: { name: fleetprof, key: ingest-token }
            - name: FLEETPROF_MAX_SIZE
              value: 256M
          startupProbe:
            httpGet: { path: /healthz, port: 7410 }
            periodSeconds: 1
            failureThreshold: 30
          resources:
            requests: { cpu: 20m, memory: 32Mi }
            limits: { memory: 256Mi }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - { name: fleetprof-socket, mountPath: /run/fleetprof }
            - { name: fleetprof-spool, mountPath: /var/lib/fleetprof }
      containers:
        - name: php
          # Your image, with the lines of deploy/docker/php-debian.Dockerfile.
          image: registry.example.com/shop:v1
          volumeMounts:
            - { name: fleetprof-socket, mountPath: /run/fleetprof }
      volumes:
        - name: fleetprof-socket
          emptyDir: {}
        - name: fleetprof-spool
          emptyDir: { sizeLimit: 512Mi }
