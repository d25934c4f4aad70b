---
format: 1
log: "default"
run: 2
created: "2027-01-02T14:44:08Z"
parent: "sha256:9ec79ab4fd738ca99187d6006c38ee3e8e8a4d6dd87585a52c8e46594523060a"
collections: {"items":{"types":{"n":"int"}},"places":{},"releases":{"writer":"handler"}}
---
source: "data"
revision: "v1.2"
commit: "e8de192bba5470a389aaea738deed63039f2c206"
date: "2023-11-18T22:13:20Z"
aside: "late"
changes: []
---
summary: {"insert":0,"update":0,"move":0,"remove":0}
revisions: 1
entities: {"items":8,"places":1,"releases":1}
held: {"items":5}
sources: {"data":{"revision":"v11.0","commit":"f4ae165daa1ea16a3180266140e9259d7ce2c5cd","date":"2023-11-17T22:13:20Z","follow":"tags","refs":"7ed7127af10bf107","readings":{"items":{"fingerprint":"e336296cb0201d98","found":true},"places":{"fingerprint":"18e3049d8dc844a2","found":true},"$handler":{"fingerprint":"649a9d57224e0566","found":true}}}}
open: {"error":5}
first_open:
- {"key":"a38fb6453ffe2a62","severity":"error","source":"data","revision":"v1.0","cause":"different records share this id (data:one.json, data:two.json); the last wins. Keep one, or choose an `id` that tells them apart","collection":"items","file":"two.json","record":"x"}
- {"key":"f4c03d2d37f477f8","severity":"error","source":"data","revision":"v1.0","cause":"has no usable id: `id` is blank","collection":"items","file":"stays.json","record":"#2"}
- {"key":"efade949bc7df99d","severity":"error","source":"data","revision":"v11.0","cause":"is not valid JSON: Input data was truncated","collection":"items","file":"breaks.json","line":1}
- {"key":"622d7668fb0ae1a5","severity":"error","source":"data","revision":"v11.0","cause":"has no usable id: `id` is blank","collection":"items","file":"loses.json","record":"#2"}
- {"key":"5e19a9bbe650e170","severity":"error","source":"data","revision":"v11.0","cause":"field `n`: `x` is not a number","collection":"items","file":"typed.json","record":"t"}
digest: "sha256:f7e59db2e80ba775ce2b0ffa1650b659808cfdf9dc0e29dde9216c7d0a63160d"
