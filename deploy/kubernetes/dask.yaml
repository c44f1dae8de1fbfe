apiVersion: v1
kind: Service
metadata: {name: scheduler}
spec:
  selector: {app: cogvox-scheduler}
  ports: [{port: 8786}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduler}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: cogvox-scheduler}
  template:
    metadata:
      labels: {app: cogvox-scheduler}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: scheduler
          image: cogvox
          command: [dask, scheduler, --host, "tls://0.0.0.0:8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          volumeMounts: [{name: key, mountPath: /run/secrets, readOnly: true}]
      volumes: [{name: key, secret: {secretName: dask-key}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 8
  selector:
    matchLabels: {app: cogvox-worker}
  template:
    metadata:
      labels: {app: cogvox-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: worker
          image: cogvox
          command: [dask, worker, "tls://scheduler:8786", --nthreads, "1", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          envFrom: [{secretRef: {name: store}}]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 3Gi}
          volumeMounts: [{name: key, mountPath: /run/secrets, readOnly: true}]
      volumes: [{name: key, secret: {secretName: dask-key}}]
