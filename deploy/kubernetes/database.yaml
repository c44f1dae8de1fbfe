apiVersion: v1
kind: Service
metadata: {name: database}
spec:
  selector: {app: cogvox-database}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database}
spec:
  serviceName: database
  selector:
    matchLabels: {app: cogvox-database}
  template:
    metadata:
      labels: {app: cogvox-database}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: prefect}
            - {name: PGDATA, value: /var/lib/postgresql/data/prefect}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: passwords, key: POSTGRES_PASSWORD}
          volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --username, prefect]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
