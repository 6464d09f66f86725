# `make docs` builds the manual as a site.
site_name: hotrow
site_dir: build/site
use_directory_urls: false
exclude_docs: requirements.txt
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - guides/install.md
  - tutorial.md
  - Data:
      - guides/your-data.md
      - guides/folders.md
      - guides/criteo.md
      - guides/prepare.md
  - Training:
      - guides/labels.md
      - guides/histories.md
      - guides/next-item.md
      - guides/tuning.md
      - guides/report.md
      - guides/warnings.md
      - guides/saving.md
  - Using a model:
      - guides/scoring.md
      - guides/serving.md
      - guides/updating.md
      - guides/export.md
  - Python and TorchRec:
      - guides/python.md
      - guides/pytorch.md
      - guides/torchrec.md
  - Scaling up:
      - guides/memory.md
      - guides/ranks.md
      - guides/gpu.md
  - guides/troubleshooting.md
  - Reference:
      - reference/glossary.md
      - reference/command-line.md
      - reference/options.md
      - reference/models.md
      - reference/ids.md
      - reference/model-format.md
      - reference/limits.md
      - reference/performance.md
      - reference/quality.md
      - reference/gpu-estimates.md
  - Development:
      - reference/architecture.md
      - guides/extending.md
