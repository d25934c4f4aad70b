sources:
  registry:
    url: repo
    handler: registry:handle
