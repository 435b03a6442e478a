# One server with a disk of its own, which needs nothing else.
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
kind: StatefulSet
metadata:
  name: chainmirror
spec:
  serviceName: chainmirror
  # More would be as many separate installations.
  replicas: 1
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
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: server
          image: chainmirror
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
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 50Gi }
