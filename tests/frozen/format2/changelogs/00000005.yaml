---
format: 2
log: "frozen"
run: 5
created: "2027-01-02T18:29:13Z"
parent: "sha256:711434b10283ae0f8b9f8738c1edb791546b0dc165ec3195dd2dfad96641fcf7"
collections: {"teas":{"types":{"price":"decimal"},"indexes":[{"fields":["sku"],"unique":true},["grower","-price"]],"history":true,"references":{"grower":"growers"},"id_type":"int"},"growers":{"types":{"logo":"binary"},"indexes":[{"fields":["name"],"type":"text"}],"id_type":"uuid"},"shops":{"indexes":[{"fields":["place"],"type":"2dsphere"}],"id_type":"objectid","extended_json":true},"rates":{"history":true}}
base: {"by":"compact","supersedes":"5b58577ab7e92f6bd2cde036c893a8bd6367711434b10283"}
---
source: "shop"
revision: "v1"
commit: "ff106555f8d6f7e5572f35d9f22380e0ce9d9e39"
date: "2023-11-15T22:13:20Z"
counts: {"teas":{"insert":3},"growers":{"insert":1},"shops":{"insert":1}}
first_at: [1,1]
folded: true
changes:
- {"op":"insert","collection":"teas","id":"1","file":"teas/black.json","doc":{"grower":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","id":1,"price":"6.50","sku":"assam"}}
- {"op":"insert","collection":"teas","id":"2","file":"teas/black.json","doc":{"grower":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","id":2,"price":"7.00","sku":"uva"}}
- {"op":"insert","collection":"teas","id":"3","file":"teas/green.json","doc":{"grower":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","id":3,"price":"9.00","sku":"sencha"}}
- {"op":"insert","collection":"growers","id":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","file":"growers.json","doc":{"id":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","logo":"AAEC","name":"Hill Estate"}}
- {"op":"insert","collection":"shops","id":"65a1b2c3d4e5f60718293a4b","file":"shops.json","doc":{"_id":{"$oid":"65a1b2c3d4e5f60718293a4b"},"opened":{"$date":"2020-05-01T09:00:00Z"},"place":[4.9,52.4]}}
---
source: "shop"
revision: "v2"
commit: "04cd9b7f664e835686b67f3ad7af52ae39b50015"
date: "2023-11-16T22:13:20Z"
counts: {"teas":{"update":1}}
first_at: [1,2]
changes:
- {"op":"update","collection":"teas","id":"1","file":"teas/black.json","doc":{"grower":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","id":1,"price":"6.90","sku":"assam"}}
---
source: "bank"
revision: "r1"
commit: "14f16cf1b18f0ce2ed732e635c281be4ac24a1e7"
date: "2023-11-15T22:13:20Z"
counts: {"rates":{"insert":1}}
first_at: [1,3]
changes:
- {"op":"insert","collection":"rates","id":"eur","file":"rates.json","doc":{"id":"eur","rate":1}}
---
source: "shop"
revision: "v3"
commit: "3e0f077748f184b1d22332ff88c720c81253655b"
date: "2023-11-17T22:13:20Z"
counts: {"teas":{"update":1,"insert":1,"remove":1}}
first_at: [2,1]
changes:
- {"op":"update","collection":"teas","id":"1","file":"teas/black.json","doc":{"grower":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","id":1,"price":"7.20","sku":"assam"}}
- {"op":"insert","collection":"teas","id":"4","file":"teas/black.json","doc":{"grower":"6f1c0c1e-8a55-4b0e-9d3a-2f6f3b7c9a10","id":4,"price":"14.50","sku":"kandy"}}
- {"op":"remove","collection":"teas","id":"2"}
---
summary: {"insert":7,"update":2,"move":0,"remove":1}
revisions: 4
entities: {"teas":3,"growers":1,"shops":1,"rates":1}
sources: {"shop":{"revision":"v3","commit":"3e0f077748f184b1d22332ff88c720c81253655b","date":"2023-11-17T22:13:20Z","follow":"tags","refs":"57de52e40bd0da27","readings":{"teas":{"fingerprint":"c5b03d4b48516c20","found":true},"growers":{"fingerprint":"5d2f0d612eafe2ee","found":true},"shops":{"fingerprint":"9175b8d65003f98d","found":true}}},"bank":{"revision":"r1","commit":"14f16cf1b18f0ce2ed732e635c281be4ac24a1e7","date":"2023-11-15T22:13:20Z","follow":"tags","refs":"76654b4c4917ea27","readings":{"rates":{"fingerprint":"49e4cc408246f6e1","found":true}}}}
redactions: [{"collection":"growers","date":"2027-01-02T18:29:12Z","fields":["phone"]},{"collection":"teas","date":"2027-01-02T18:29:13Z","ids":["1e342140df5b71b4a5edf56ceb8965b2"],"salt":"f7d329c7399397e1"}]
first: 5
body: "sha256:9d4c5284523efd26fc095f88e2f8da035d9af9a09da433edf12644f3716f9c47"
signature: "U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgJow2TqEGoPumytDL2HFwEUrFxRI/oTVQ31/bkt+8JYoAAAAJdGFnbGVkZ2VyAAAAAAAAAAZzaGE1MTIAAABTAAAAC3NzaC1lZDI1NTE5AAAAQKxFCtO6Q63aARu2n6WD4kqHB6dy0WwHmRRtdH+REGF2pXy5Y6Wh4gOA6N6Lt6qr1Q2dLa6KljToMOp7ZDmYDgA="
digest: "sha256:8fa60ff0113751972192e2aafc25d7dfb30a7ae86fef13923559ce31a40f7c6d"
