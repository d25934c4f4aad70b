sources:
  shop: repo

collections:
  teas:
    files: teas/*.json
    id: sku
    set: { kind: $stem }
    types: { price: decimal, added: date }
    references: { origin: countries }
    indexes: [origin]
    history: true
  countries:
    files: countries.csv
    id: code
    types: { duty_percent: float }
