site_name: errframe
theme:
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Start here:
      - regression.md
      - claims.md
      - forecasts.md
      - change.md
  - Guide:
      - reading-the-numbers.md
      - segments.md
      - diagnosis.md
      - comparing.md
      - quantiles.md
      - scales-and-units.md
      - tuning.md
      - report.md
      - charts.md
      - large-data.md
  - Reference:
      - input.md
      - metrics.md
      - coming-from.md
      - performance.md
      - calibration.md
      - api.md
