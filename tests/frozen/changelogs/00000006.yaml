---
format: 1
log: "frozen"
run: 6
created: "2027-01-02T11:05:29Z"
parent: "sha256:482a0392dc95cde14ee16e3a5ef728a9d774b9df59eeaf4c4c31334c6f943404"
collections: {"teas":{"types":{"price":"decimal","added":"date","tins_g":["int"]},"indexes":[["origin"],["kind","price"]],"history":true,"references":{"origin":"countries"},"max_removed":"50%","max_entities":1000},"countries":{"types":{"duty_percent":"float"},"indexes":[["name"]],"max_removed":3},"notes":{},"tags":{"types":{"date":"datetime"}},"packages":{"writer":"handler"},"versions":{"writer":"handler","types":{"released":"date"}},"dependencies":{"writer":"handler","indexes":[["package"]]},"books":{"writer":"program"}}
---
summary: {"insert":0,"update":0,"move":0,"remove":0}
revisions: 0
entities: {"teas":8,"countries":5,"notes":1,"tags":7,"packages":4,"versions":6,"dependencies":3,"books":1}
held: {"teas":4}
sources: {"shop":{"revision":"v1.5.0","commit":"d95f20883c42d51f14779a0aa72b8e5872ae5fd1","date":"2023-11-21T22:13:20Z","follow":"tags","refs":"07f5f11fc6f473cc","readings":{"teas":{"fingerprint":"bbc7fefe8aa13abe","found":true},"countries":{"fingerprint":"0c91ab08c412e99b","found":true},"notes":{"fingerprint":"ee4396e90e699f72","found":true},"tags":{"fingerprint":"9b4330cf852046d7","found":true}}},"registry":{"revision":"b17025ddeb57093eb20d452812b7ff922827f475","commit":"b17025ddeb57093eb20d452812b7ff922827f475","date":"2023-11-16T22:13:20Z","follow":"commits","refs":"a6f3ae58886c7639","readings":{"$handler":{"fingerprint":"bc4a0448bef82060","found":true}}}}
open: {"error":3}
first_open:
- {"key":"6c1843b70d4fc8b4","severity":"error","source":"shop","revision":"v1.4.0","cause":"is not valid JSON: Input data was truncated","collection":"teas","file":"teas/oolong.json","line":1}
- {"key":"9acf8de34f40f965","severity":"error","source":"shop","revision":"v1.5.0","cause":"field `price`: `free` is not a number","collection":"teas","file":"teas/green.json","record":"longjing"}
- {"key":"27acd39ce663c609","severity":"error","source":"shop","revision":"v1.5.0","cause":"is not valid YAML: did not find expected node content","collection":"notes","file":"notes.yaml","tag":"v1.5.0","line":2}
digest: "sha256:9fef55ec393696ddfe4c46343de86b9fbe1363231b73a81d1727ec606c61d870"
