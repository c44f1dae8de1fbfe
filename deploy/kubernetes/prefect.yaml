apiVersion: v1
kind: Service
metadata: {name: prefect}
spec:
  selector: {app: cogvox-prefect}
  ports: [{port: 4200}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: cogvox-prefect}
  template:
    metadata:
      labels: {app: cogvox-prefect}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: prefect
          image: cogvox
          command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
          env:
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: passwords, key: POSTGRES_PASSWORD}
            - name: PREFECT_SERVER_DATABASE_CONNECTION_URL
              value: postgresql+asyncpg://prefect:$(POSTGRES_PASSWORD)@database:5432/prefect
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: passwords, key: PREFECT_LOGIN}
            - {name: PREFECT_SERVER_CORS_ALLOWED_ORIGINS, value: "http://127.0.0.1:4200"}
            - {name: PREFECT_SERVER_UI_API_URL, value: /api}
          readinessProbe:
            httpGet: {path: /api/health, port: 4200}
