# Set the image and the study below, put AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (and
# AWS_ENDPOINT_URL, if not Amazon's) in store.env, then in this folder:
#
#   ../make-secrets.sh && kubectl apply -k .
#   kubectl port-forward service/prefect 4200
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [database.yaml, prefect.yaml, dask.yaml, runner.yaml]

images:
  - {name: cogvox, newName: registry.example.org/cogvox, newTag: 0.6.0}

configMapGenerator:
  - name: study
    literals:
      - STUDY=s3://my-bucket/study/study.toml
      - OUT=s3://my-bucket/out
      - CRON=0 2 * * *

secretGenerator:
  - {name: passwords, envs: [.env]}
  - {name: store, envs: [store.env]}
  - {name: dask-key, files: [dask.pem]}
