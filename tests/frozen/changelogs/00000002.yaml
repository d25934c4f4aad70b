---
format: 1
log: "frozen"
run: 2
created: "2027-01-02T11:05:29Z"
parent: "sha256:6d793b3c4228f43ee1d73efa6fb0052a73e21265dcda55934a2d6625cdee72bf"
collections: {"teas":{"types":{"price":"decimal","added":"date","tins_g":["int"]},"indexes":[["origin"],["kind","price"]],"history":true,"references":{"origin":"countries"},"max_removed":"50%","max_entities":1000},"countries":{"types":{"duty_percent":"float"},"max_removed":3},"notes":{},"tags":{"types":{"date":"datetime"}},"packages":{"writer":"handler"},"versions":{"writer":"handler","types":{"released":"date"}},"dependencies":{"writer":"handler","indexes":[["package"]]}}
---
source: "shop"
revision: "v1.4.0"
commit: "891b2a8b1ec2ada06428f4998de0f20463772e1a"
date: "2023-11-20T22:13:20Z"
counts: {"teas":{"update":1,"move":1},"notes":{"insert":1},"tags":{"insert":1}}
problems:
- {"key":"6c1843b70d4fc8b4","severity":"error","source":"shop","revision":"v1.4.0","cause":"is not valid JSON: Input data was truncated","collection":"teas","file":"teas/oolong.json","line":1,"ids":["alishan","dahongpao","dongding"]}
resolved:
- "c3509a1ff4f2fbf5"
claims:
- {"collection":"teas","id":"assam","claims":null}
- {"collection":"teas","id":"alishan","claims":[{"source":"shop","file":"teas/oolong.json","hold":"unread"}]}
- {"collection":"teas","id":"dahongpao","claims":[{"source":"shop","file":"teas/oolong.json","hold":"unread"}]}
- {"collection":"teas","id":"dongding","claims":[{"source":"shop","file":"teas/oolong.json","hold":"unread"}]}
- {"collection":"countries","id":"LK","claims":[]}
changes:
- {"op":"update","collection":"teas","id":"assam","file":"teas/black.json","source":"outlet","doc":{"added":"2026-01-05","brewing":{"celsius":95,"seconds":120},"kind":"black","name":"Assam","origin":"IN","price":"5.00","sku":"assam","tins_g":[50,100]}}
- {"op":"move","collection":"teas","id":"sencha","file":"teas/japan/green.json","doc":{"added":"2026-01-05","brewing":{"celsius":75,"seconds":120},"kind":"green","name":"Sencha","origin":"JP","price":"6.50","sku":"sencha","tins_g":[50,100]}}
- {"op":"insert","collection":"notes","id":"v1.4.0","file":"notes.yaml","tag":"v1.4.0","doc":{"text":"third \u0085 😀"}}
- {"op":"insert","collection":"tags","id":"shop|v1.4.0","tag":"v1.4.0","doc":{"commit":"891b2a8b1ec2ada06428f4998de0f20463772e1a","date":"2023-11-20T22:13:20Z","message":"edit","name":"v1.4.0","source":"shop"}}
---
summary: {"insert":2,"update":1,"move":1,"remove":0}
revisions: 1
entities: {"teas":11,"countries":5,"notes":2,"tags":6,"packages":4,"versions":6,"dependencies":3}
held: {"teas":3}
sources: {"outlet":{"revision":"v1","commit":"4b2ae2f3196f527891c0f4995738dbaf58f26e50","date":"2023-11-15T22:13:20Z","follow":"tags","refs":"3d1ce3b54b7c12c7","readings":{"teas":{"fingerprint":"bbc7fefe8aa13abe","found":true}}},"shop":{"revision":"v1.4.0","commit":"891b2a8b1ec2ada06428f4998de0f20463772e1a","date":"2023-11-20T22:13:20Z","follow":"tags","refs":"1a305b8854107d37","readings":{"teas":{"fingerprint":"bbc7fefe8aa13abe","found":true},"countries":{"fingerprint":"0c91ab08c412e99b","found":true},"notes":{"fingerprint":"ee4396e90e699f72","found":true},"tags":{"fingerprint":"9b4330cf852046d7","found":true}}},"registry":{"revision":"b17025ddeb57093eb20d452812b7ff922827f475","commit":"b17025ddeb57093eb20d452812b7ff922827f475","date":"2023-11-16T22:13:20Z","follow":"commits","refs":"a6f3ae58886c7639","readings":{"$handler":{"fingerprint":"bc4a0448bef82060","found":true}}}}
open: {"error":1,"warning":1}
first_open:
- {"key":"6c1843b70d4fc8b4","severity":"error","source":"shop","revision":"v1.4.0","cause":"is not valid JSON: Input data was truncated","collection":"teas","file":"teas/oolong.json","line":1}
- {"key":"e76898c7418b78d7","severity":"warning","source":"shop","revision":"v1.3.1","cause":"repeats the key `text`; the last one wins","collection":"notes","file":"notes.yaml","tag":"v1.3.1","line":2}
digest: "sha256:b02f6e266ef4102a729bd4f9bbba5358f39d5ed9037eb2a8fac2727a1b77d073"
