- id: troth-check
  name: troth check
  description: Check composites, services, programs and their sidecars, without calling a model.
  language: python
  entry: troth check
  # A change to one document can break another that names it, so the whole project is checked.
  pass_filenames: false
  files: \.(md|ya?ml|txt)$
