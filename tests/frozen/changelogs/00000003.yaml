---
format: 1
log: "frozen"
run: 3
created: "2027-01-02T11:05:29Z"
parent: "sha256:b02f6e266ef4102a729bd4f9bbba5358f39d5ed9037eb2a8fac2727a1b77d073"
collections: {"teas":{"types":{"price":"decimal","added":"date","tins_g":["int"]},"indexes":[["origin"],["kind","price"]],"history":true,"references":{"origin":"countries"},"max_removed":"50%","max_entities":1000},"countries":{"types":{"duty_percent":"float"},"max_removed":3},"notes":{},"tags":{"types":{"date":"datetime"}},"packages":{"writer":"handler"},"versions":{"writer":"handler","types":{"released":"date"}},"dependencies":{"writer":"handler","indexes":[["package"]]}}
---
source: "shop"
revision: "v1.3.1"
commit: "9c516d66f3fcb791980f43ef325caaa21ba67c93"
date: "2023-11-19T22:13:20Z"
aside: "deleted"
counts: {"notes":{"remove":1},"tags":{"remove":1}}
resolved:
- "e76898c7418b78d7"
changes:
- {"op":"remove","collection":"notes","id":"v1.3.1"}
- {"op":"remove","collection":"tags","id":"shop|v1.3.1"}
---
source: "shop"
revision: "v1.0.1"
commit: "1247f3673d405a63995dadbeef199d6bc008e2b8"
date: "2023-11-15T22:13:20Z"
aside: "late"
counts: {"tags":{"insert":1}}
changes:
- {"op":"insert","collection":"tags","id":"shop|v1.0.1","tag":"v1.0.1","doc":{"commit":"1247f3673d405a63995dadbeef199d6bc008e2b8","date":"2023-11-15T22:13:20Z","message":"edit","name":"v1.0.1","source":"shop"}}
---
source: "shop"
revision: "v1.5.0"
commit: "d95f20883c42d51f14779a0aa72b8e5872ae5fd1"
date: "2023-11-21T22:13:20Z"
counts: {"teas":{"remove":2},"tags":{"insert":1}}
problems:
- {"key":"9acf8de34f40f965","severity":"error","source":"shop","revision":"v1.5.0","cause":"field `price`: `free` is not a number","collection":"teas","file":"teas/green.json","record":"longjing","ids":["longjing"]}
- {"key":"27acd39ce663c609","severity":"error","source":"shop","revision":"v1.5.0","cause":"is not valid YAML: did not find expected node content","collection":"notes","file":"notes.yaml","tag":"v1.5.0","line":2}
claims:
- {"collection":"teas","id":"longjing","claims":[{"source":"shop","file":"teas/green.json","hold":"rejected"}]}
changes:
- {"op":"remove","collection":"teas","id":"biluochun"}
- {"op":"remove","collection":"teas","id":"gyokuro"}
- {"op":"insert","collection":"tags","id":"shop|v1.5.0","tag":"v1.5.0","doc":{"commit":"d95f20883c42d51f14779a0aa72b8e5872ae5fd1","date":"2023-11-21T22:13:20Z","message":"edit","name":"v1.5.0","source":"shop"}}
---
summary: {"insert":2,"update":0,"move":0,"remove":4}
revisions: 3
entities: {"teas":9,"countries":5,"notes":1,"tags":7,"packages":4,"versions":6,"dependencies":3}
held: {"teas":4}
sources: {"outlet":{"revision":"v1","commit":"4b2ae2f3196f527891c0f4995738dbaf58f26e50","date":"2023-11-15T22:13:20Z","follow":"tags","refs":"3d1ce3b54b7c12c7","readings":{"teas":{"fingerprint":"bbc7fefe8aa13abe","found":true}}},"shop":{"revision":"v1.5.0","commit":"d95f20883c42d51f14779a0aa72b8e5872ae5fd1","date":"2023-11-21T22:13:20Z","follow":"tags","refs":"07f5f11fc6f473cc","readings":{"teas":{"fingerprint":"bbc7fefe8aa13abe","found":true},"countries":{"fingerprint":"0c91ab08c412e99b","found":true},"notes":{"fingerprint":"ee4396e90e699f72","found":true},"tags":{"fingerprint":"9b4330cf852046d7","found":true}}},"registry":{"revision":"b17025ddeb57093eb20d452812b7ff922827f475","commit":"b17025ddeb57093eb20d452812b7ff922827f475","date":"2023-11-16T22:13:20Z","follow":"commits","refs":"a6f3ae58886c7639","readings":{"$handler":{"fingerprint":"bc4a0448bef82060","found":true}}}}
open: {"error":3}
first_open:
- {"key":"9acf8de34f40f965","severity":"error","source":"shop","revision":"v1.5.0","cause":"field `price`: `free` is not a number","collection":"teas","file":"teas/green.json","record":"longjing"}
- {"key":"27acd39ce663c609","severity":"error","source":"shop","revision":"v1.5.0","cause":"is not valid YAML: did not find expected node content","collection":"notes","file":"notes.yaml","tag":"v1.5.0","line":2}
- {"key":"6c1843b70d4fc8b4","severity":"error","source":"shop","revision":"v1.4.0","cause":"is not valid JSON: Input data was truncated","collection":"teas","file":"teas/oolong.json","line":1}
digest: "sha256:84334929420e5eeafe15ac358d097f0021e6abede240db357d4fc02289cdb61b"
