# The manual as a site: `make docs`. Its pages also read well as files, on a git host.
site_name: cogvox
site_dir: build/site
use_directory_urls: false  # so that the pages open without a server
hooks: [docs/site_hooks.py]
exclude_docs: |
  site_hooks.py
  __pycache__/
not_in_nav: /files/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # they would be fetched from Google
  features: [navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # Headings get the anchors that a git host gives them.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # A docstring gives a type only where the signature does not.
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            inherited_members: [fit, predict]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Getting started:
      - A first study: tutorial.md
      - Predicting dementia: tutorial-prognosis.md
      - Working in Python: tutorial-python.md
      - how-do-i.md
      - glossary.md
  - Your data:
      - inputs.md
      - tables.md
      - images.md
      - t1.md
      - fluency.md
      - fluency-clinic.md
  - Designing a study:
      - confounds.md
      - prognosis.md
      - conversion.md
  - Using the results:
      - results.md
      - paper.md
      - prediction.md
      - one-person.md
      - new-clinic.md
  - Running it:
      - output.md
      - cluster.md
      - ui.md
      - troubleshooting.md
  - Reference:
      - study-file.md
      - python.md
      - api.md
      - methods.md
      - models.md
      - performance.md
      - architecture.md
