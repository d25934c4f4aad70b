---
format: 2
log: "frozen"
run: 7
created: "2027-01-02T18:29:14Z"
parent: "sha256:653853f18f497c071578989a3f9a2ce6901568523d41ac54f6aafd83ae8720f2"
collections: {"teas":{"types":{"price":"decimal"},"indexes":[{"fields":["sku"],"unique":true},["grower","-price"]],"history":true,"references":{"grower":"growers"},"id_type":"int"},"growers":{"types":{"logo":"binary"},"indexes":[{"fields":["name"],"type":"text"}],"id_type":"uuid"},"shops":{"indexes":[{"fields":["place"],"type":"2dsphere"}],"id_type":"objectid","extended_json":true},"rates":{"history":true}}
---
source: "shop"
revision: "edit-7"
commit: "da631404456bc4ecd4326c99d9c3861ed4a7e23d"
date: "2027-01-02T18:29:14Z"
rereads: "v4"
counts: {"growers":{"update":1}}
changes:
- {"op":"update","collection":"growers","id":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","file":"growers.json","doc":{"id":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","label":"HILL ESTATE","logo":"AAEC","name":"Hill Estate"}}
---
source: "shop"
revision: "v5"
commit: "82fa9f849813453d640f0b68624593d5ae5ccd6e"
date: "2023-11-19T22:13:20Z"
counts: {"teas":{"move":1}}
changes:
- {"op":"move","collection":"teas","id":"4","file":"teas/ceylon.json","doc":{"grower":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","id":4,"price":"14.50","sku":"kandy"}}
---
summary: {"insert":0,"update":1,"move":1,"remove":0}
revisions: 2
entities: {"teas":3,"growers":1,"shops":1,"rates":2}
held: {"teas":1}
sources: {"shop":{"revision":"v5","commit":"82fa9f849813453d640f0b68624593d5ae5ccd6e","date":"2023-11-19T22:13:20Z","follow":"tags","refs":"c04b1fc23e06c0ef","readings":{"teas":{"fingerprint":"c5b03d4b48516c20","found":true},"growers":{"fingerprint":"1a8ba4f89689d847","found":true},"shops":{"fingerprint":"9175b8d65003f98d","found":true}}},"bank":{"revision":"r2","commit":"6e1558370e8993419612ac158732e52d9906fbb1","date":"2023-11-16T22:13:20Z","follow":"tags","refs":"a2bc49dc30fa20cd","readings":{"rates":{"fingerprint":"49e4cc408246f6e1","found":true}}}}
open: {"error":2}
first_open:
- {"key":"dc462024f6b9b267","severity":"error","source":"shop","revision":"v4","cause":"has the same `sku` as `1`, under a unique index; mend one of the two","code":"not-unique","collection":"teas","file":"teas/white.json","record":"5"}
- {"key":"934d7a6d014b622a","severity":"error","source":"shop","revision":"v4","cause":"is not valid JSON: Input data was truncated","code":"syntax","collection":"teas","file":"teas/green.json","line":1}
redactions: [{"collection":"growers","date":"2027-01-02T18:29:12Z","fields":["phone"]},{"collection":"teas","date":"2027-01-02T18:29:13Z","ids":["1e342140df5b71b4a5edf56ceb8965b2"],"salt":"f7d329c7399397e1"}]
first: 5
checkpoint: {"file":"checkpoint-00000006-686f8121.bin","run":6,"size":6060,"contents":4721,"digest":"sha256:0070b96dd7a82abc1d0184835c2d20a7e4980280c0fd5ff55ddd7dede52c81eb"}
body: "sha256:b87fef6261bac02a80de1056792887050caf458307f4f78ab9489b3f9c4d1497"
signature: "U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgJow2TqEGoPumytDL2HFwEUrFxRI/oTVQ31/bkt+8JYoAAAAJdGFnbGVkZ2VyAAAAAAAAAAZzaGE1MTIAAABTAAAAC3NzaC1lZDI1NTE5AAAAQJXg1XFRmI/gX8/2L8tWWrUThhYui8G8lDBCPoSoipkqxm9hFHiwjxqY+GDOJSz+w9EQpc4nsR2YY8FXXGVaegE="
digest: "sha256:b936fbbf73e6fef8ad067385cf872e0be2a823e505d717ff339a0c8a753bddf5"
