sources:
  shop: repo

collections:
  products: # Extended JSON, as mongoexport writes it
    files: products.json
    id: _id
    references: { category: categories, maker: makers }
    indexes:
      - -price
      - { fields: sku, unique: true }
      - { fields: name, type: text }
  makers:
    files: makers.yaml
    id: uuid
    id_type: uuid
    indexes: { fields: place, type: 2dsphere }
  categories:
    files: categories.csv
    id: number
    id_type: int
    fields: [name]
