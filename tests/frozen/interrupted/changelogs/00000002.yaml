---
format: 1
log: "default"
run: 2
created: "2027-01-02T18:28:53Z"
parent: "sha256:eac9be4c030391335390ba06dcad58dbc7bcb52c1a376304e8b888efb35eec72"
collections: {"items":{"types":{"n":"int"},"indexes":[["n"]],"history":true}}
---
source: "data"
revision: "v2"
commit: "d5bbe6817344cdd1464f46dd763e0a7e3f31e3a6"
date: "2023-11-16T22:13:20Z"
counts: {"items":{"update":3,"insert":2,"remove":1}}
problems:
- {"key":"efade949bc7df99d","severity":"error","source":"data","revision":"v2","cause":"is not valid JSON: Input data was truncated","collection":"items","file":"breaks.json","line":1,"ids":["k"]}
- {"key":"5e19a9bbe650e170","severity":"error","source":"data","revision":"v2","cause":"field `n`: `x` is not a number","collection":"items","file":"typed.json","record":"t","ids":["t"]}
claims:
- {"collection":"items","id":"k","claims":[{"source":"data","file":"breaks.json","hold":"unread"}]}
- {"collection":"items","id":"t","claims":[{"source":"data","file":"typed.json","hold":"rejected"}]}
changes:
- {"op":"update","collection":"items","id":"a","file":"a.json","doc":{"id":"a","n":2}}
- {"op":"update","collection":"items","id":"b","file":"a.json","doc":{"id":"b","n":2}}
- {"op":"update","collection":"items","id":"c","file":"a.json","doc":{"id":"c","n":2}}
- {"op":"insert","collection":"items","id":"e","file":"a.json","doc":{"id":"e","n":2}}
- {"op":"insert","collection":"items","id":"f","file":"a.json","doc":{"id":"f","n":2}}
- {"op":"remove","collection":"items","id":"d"}
---
summary: {"insert":2,"update":3,"move":0,"remove":1}
revisions: 1
entities: {"items":7}
held: {"items":2}
sources: {"data":{"revision":"v2","commit":"d5bbe6817344cdd1464f46dd763e0a7e3f31e3a6","date":"2023-11-16T22:13:20Z","follow":"tags","refs":"e711d01632a382e5","readings":{"items":{"fingerprint":"e336296cb0201d98","found":true}}}}
open: {"error":2}
first_open:
- {"key":"efade949bc7df99d","severity":"error","source":"data","revision":"v2","cause":"is not valid JSON: Input data was truncated","collection":"items","file":"breaks.json","line":1}
- {"key":"5e19a9bbe650e170","severity":"error","source":"data","revision":"v2","cause":"field `n`: `x` is not a number","collection":"items","file":"typed.json","record":"t"}
digest: "sha256:1c5f73036d30a3f20a5a67f9a08fe2654046aae585c3a8e1c9a7e217b1aa67de"
