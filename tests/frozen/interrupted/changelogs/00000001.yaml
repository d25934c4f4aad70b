---
format: 1
log: "default"
run: 1
created: "2027-01-02T18:28:52Z"
parent: null
collections: {"items":{"types":{"n":"int"},"indexes":[["n"]],"history":true}}
---
source: "data"
revision: "v1"
commit: "897ec1f198a69c47934e8ba7c5e7cfb64a035bd3"
date: "2023-11-15T22:13:20Z"
counts: {"items":{"insert":6}}
changes:
- {"op":"insert","collection":"items","id":"a","file":"a.json","doc":{"id":"a","n":1}}
- {"op":"insert","collection":"items","id":"b","file":"a.json","doc":{"id":"b","n":1}}
- {"op":"insert","collection":"items","id":"c","file":"a.json","doc":{"id":"c","n":1}}
- {"op":"insert","collection":"items","id":"d","file":"a.json","doc":{"id":"d","n":1}}
- {"op":"insert","collection":"items","id":"k","file":"breaks.json","doc":{"id":"k","n":1}}
- {"op":"insert","collection":"items","id":"t","file":"typed.json","doc":{"id":"t","n":1}}
---
summary: {"insert":6,"update":0,"move":0,"remove":0}
revisions: 1
entities: {"items":6}
sources: {"data":{"revision":"v1","commit":"897ec1f198a69c47934e8ba7c5e7cfb64a035bd3","date":"2023-11-15T22:13:20Z","follow":"tags","refs":"77908dc7b9fef67d","readings":{"items":{"fingerprint":"e336296cb0201d98","found":true}}}}
digest: "sha256:eac9be4c030391335390ba06dcad58dbc7bcb52c1a376304e8b888efb35eec72"
