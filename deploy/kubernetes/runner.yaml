apiVersion: apps/v1
kind: Deployment
metadata: {name: runner}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: cogvox-runner}
  template:
    metadata:
      labels: {app: cogvox-runner}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: runner
          image: cogvox
          command: [cogvox, serve, $(STUDY), --out, $(OUT), --cluster, "tls://scheduler:8786", --cron, $(CRON)]
          envFrom: [{configMapRef: {name: study}}, {secretRef: {name: store}}]
          env:
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
            - name: PREFECT_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: passwords, key: PREFECT_LOGIN}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          volumeMounts: [{name: key, mountPath: /run/secrets, readOnly: true}]
      volumes: [{name: key, secret: {secretName: dask-key}}]
