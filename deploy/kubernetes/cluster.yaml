# Two servers and three workers. Postgres, S3 and Temporal are yours, and are named in the Secret `chainmirror`.
apiVersion: v1
kind: Service
metadata:
  name: chainmirror
spec:
  selector: { app.kubernetes.io/name: chainmirror, app.kubernetes.io/component: server }
  ports:
    - { name: http, port: 7437, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chainmirror-server
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: chainmirror, app.kubernetes.io/component: server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: chainmirror, app.kubernetes.io/component: server }
    spec:
      automountServiceAccountToken: false
      # They would add variables whose names begin with CHAINMIRROR_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: server
          image: chainmirror
          envFrom:
            - secretRef: { name: chainmirror }
          ports:
            - { name: http, containerPort: 7437 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        # A cache of 10 GB, and what queries spill.
        - { name: data, emptyDir: { sizeLimit: 30Gi } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chainmirror-worker
spec:
  replicas: 3
  selector:
    matchLabels: { app.kubernetes.io/name: chainmirror, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: chainmirror, app.kubernetes.io/component: worker }
    spec:
      automountServiceAccountToken: false
      # They would add variables whose names begin with CHAINMIRROR_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: chainmirror
          # It listens on no port, so it has no probe. The server and Temporal notice one that is lost.
          args: [worker, --capacity, "4"]
          envFrom:
            - secretRef: { name: chainmirror }
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        # A cache of 10 GB, and what queries spill.
        - { name: data, emptyDir: { sizeLimit: 30Gi } }
        - { name: tmp, emptyDir: {} }
