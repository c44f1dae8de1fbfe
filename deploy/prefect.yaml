# For a site that already runs Prefect workers, with cogvox installed where they run:
#
#   prefect work-pool create cogvox --type process
#   STUDY=/data/study.toml OUT=/data/out prefect deploy --all
#   prefect worker start --pool cogvox
name: cogvox

definitions:
  files: &files
    study: "{{ $STUDY }}"
    out: "{{ $OUT }}"
    # cluster: /data/cluster.toml

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /tmp

deployments:
  - name: nightly
    entrypoint: cogvox.flows.deployments.study_flow
    parameters: *files
    schedules: [{cron: "0 2 * * *"}]
    tags: [cogvox]
    work_pool: {name: cogvox}

  - name: on-request
    entrypoint: cogvox.flows.deployments.permutations_flow
    parameters: *files
    tags: [cogvox]
    work_pool: {name: cogvox}
