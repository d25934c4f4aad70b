---
format: 1
log: "default"
run: 1
created: "2027-01-02T14:44:08Z"
parent: null
collections: {"items":{"types":{"n":"int"}},"places":{},"releases":{"writer":"handler"}}
---
source: "data"
revision: "v1.0"
commit: "8a55819b7a6d33204415e7f19f7e94c3e93a9f23"
date: "2023-11-15T22:13:20Z"
counts: {"releases":{"insert":1},"items":{"insert":7},"places":{"insert":1}}
problems:
- {"key":"a38fb6453ffe2a62","severity":"error","source":"data","revision":"v1.0","cause":"different records share this id (data:one.json, data:two.json); the last wins. Keep one, or choose an `id` that tells them apart","collection":"items","file":"two.json","record":"x"}
- {"key":"f4c03d2d37f477f8","severity":"error","source":"data","revision":"v1.0","cause":"has no usable id: `id` is blank","collection":"items","file":"stays.json","record":"#3"}
claims:
- {"collection":"items","id":"x","claims":[{"source":"data","file":"one.json","doc":{"id":"x","n":1}},{"source":"data","file":"two.json","doc":{"id":"x","n":2}}]}
changes:
- {"op":"insert","collection":"releases","id":"v1.0","doc":{"id":"v1.0"}}
- {"op":"insert","collection":"items","id":"k","file":"breaks.json","doc":{"id":"k"}}
- {"op":"insert","collection":"items","id":"p","file":"loses.json","doc":{"id":"p"}}
- {"op":"insert","collection":"items","id":"q","file":"loses.json","doc":{"id":"q"}}
- {"op":"insert","collection":"items","id":"x","file":"two.json","doc":{"id":"x","n":2}}
- {"op":"insert","collection":"items","id":"a","file":"stays.json","doc":{"id":"a"}}
- {"op":"insert","collection":"items","id":"b","file":"stays.json","doc":{"id":"b"}}
- {"op":"insert","collection":"items","id":"t","file":"typed.json","doc":{"id":"t","n":1}}
- {"op":"insert","collection":"places","id":"boston","file":"zip.yaml","doc":{"id":"boston","zip":2108}}
---
source: "data"
revision: "v1.1"
commit: "2bda335bb5abee40b2bddd78f4634d43554def0c"
date: "2023-11-16T22:13:20Z"
counts: {"items":{"insert":1}}
problems:
- {"key":"ba2d5c016829c56a","severity":"error","source":"data","revision":"v1.1","cause":"its handler raised RuntimeError at hooks.py:3"}
- {"key":"f4c03d2d37f477f8","severity":"error","source":"data","revision":"v1.0","cause":"has no usable id: `id` is blank","collection":"items","file":"stays.json","record":"#3","ids":["a"]}
claims:
- {"collection":"items","id":"a","claims":[{"source":"data","file":"stays.json","hold":"unread"}]}
changes:
- {"op":"insert","collection":"items","id":"c","file":"stays.json","doc":{"id":"c"}}
---
source: "data"
revision: "v11.0"
commit: "f4ae165daa1ea16a3180266140e9259d7ce2c5cd"
date: "2023-11-17T22:13:20Z"
counts: {"releases":{"insert":1,"remove":1}}
problems:
- {"key":"efade949bc7df99d","severity":"error","source":"data","revision":"v11.0","cause":"is not valid JSON: Input data was truncated","collection":"items","file":"breaks.json","line":1,"ids":["k"]}
- {"key":"622d7668fb0ae1a5","severity":"error","source":"data","revision":"v11.0","cause":"has no usable id: `id` is blank","collection":"items","file":"loses.json","record":"#2","ids":["p"]}
- {"key":"f4c03d2d37f477f8","severity":"error","source":"data","revision":"v1.0","cause":"has no usable id: `id` is blank","collection":"items","file":"stays.json","record":"#2","ids":["a","c"]}
- {"key":"5e19a9bbe650e170","severity":"error","source":"data","revision":"v11.0","cause":"field `n`: `x` is not a number","collection":"items","file":"typed.json","record":"t","ids":["t"]}
resolved:
- "ba2d5c016829c56a"
claims:
- {"collection":"items","id":"k","claims":[{"source":"data","file":"breaks.json","hold":"unread"}]}
- {"collection":"items","id":"p","claims":[{"source":"data","file":"loses.json","hold":"unread"}]}
- {"collection":"items","id":"c","claims":[{"source":"data","file":"stays.json","hold":"unread"}]}
- {"collection":"items","id":"t","claims":[{"source":"data","file":"typed.json","hold":"rejected"}]}
changes:
- {"op":"insert","collection":"releases","id":"v11.0","doc":{"id":"v11.0"}}
- {"op":"remove","collection":"releases","id":"v1.0"}
---
summary: {"insert":11,"update":0,"move":0,"remove":1}
revisions: 3
entities: {"items":8,"places":1,"releases":1}
held: {"items":5}
sources: {"data":{"revision":"v11.0","commit":"f4ae165daa1ea16a3180266140e9259d7ce2c5cd","date":"2023-11-17T22:13:20Z","follow":"tags","refs":"9d5f61328cfab439","readings":{"items":{"fingerprint":"e336296cb0201d98","found":true},"places":{"fingerprint":"18e3049d8dc844a2","found":true},"$handler":{"fingerprint":"649a9d57224e0566","found":true}}}}
open: {"error":5}
first_open:
- {"key":"a38fb6453ffe2a62","severity":"error","source":"data","revision":"v1.0","cause":"different records share this id (data:one.json, data:two.json); the last wins. Keep one, or choose an `id` that tells them apart","collection":"items","file":"two.json","record":"x"}
- {"key":"f4c03d2d37f477f8","severity":"error","source":"data","revision":"v1.0","cause":"has no usable id: `id` is blank","collection":"items","file":"stays.json","record":"#2"}
- {"key":"efade949bc7df99d","severity":"error","source":"data","revision":"v11.0","cause":"is not valid JSON: Input data was truncated","collection":"items","file":"breaks.json","line":1}
- {"key":"622d7668fb0ae1a5","severity":"error","source":"data","revision":"v11.0","cause":"has no usable id: `id` is blank","collection":"items","file":"loses.json","record":"#2"}
- {"key":"5e19a9bbe650e170","severity":"error","source":"data","revision":"v11.0","cause":"field `n`: `x` is not a number","collection":"items","file":"typed.json","record":"t"}
digest: "sha256:9ec79ab4fd738ca99187d6006c38ee3e8e8a4d6dd87585a52c8e46594523060a"
