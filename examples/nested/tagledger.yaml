sources:
  taxonomy: repo

collections:
  categories:
    files: "*.json"
    parse: taxonomy:categories
    id: path
    references: { parent: categories }
