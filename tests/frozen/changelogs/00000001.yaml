---
format: 1
log: "frozen"
run: 1
created: "2027-01-02T11:05:29Z"
parent: null
collections: {"teas":{"types":{"price":"decimal","added":"date","tins_g":["int"]},"indexes":[["origin"],["kind","price"]],"history":true,"references":{"origin":"countries"},"max_removed":"50%","max_entities":1000},"countries":{"types":{"duty_percent":"float"},"max_removed":3},"notes":{},"tags":{"types":{"date":"datetime"}}}
---
source: "outlet"
revision: "v1"
commit: "4b2ae2f3196f527891c0f4995738dbaf58f26e50"
date: "2023-11-15T22:13:20Z"
counts: {"teas":{"insert":1}}
changes:
- {"op":"insert","collection":"teas","id":"assam","file":"teas/black.json","doc":{"added":"2026-01-05","brewing":{"celsius":95,"seconds":120},"kind":"black","name":"Assam","origin":"IN","price":"5.00","sku":"assam","tins_g":[50,100]}}
---
source: "shop"
revision: "v1.0.0"
commit: "1247f3673d405a63995dadbeef199d6bc008e2b8"
date: "2023-11-15T22:13:20Z"
counts: {"teas":{"update":1,"insert":8},"countries":{"insert":5},"tags":{"insert":1}}
problems:
- {"key":"c3509a1ff4f2fbf5","severity":"error","source":"shop","revision":"v1.0.0","cause":"different records share this id (outlet:teas/black.json, shop:teas/black.json); the last wins, so keep one","collection":"teas","file":"teas/black.json","record":"assam"}
claims:
- {"collection":"teas","id":"assam","claims":[{"source":"outlet","file":"teas/black.json","doc":{"added":"2026-01-05","brewing":{"celsius":95,"seconds":120},"kind":"black","name":"Assam","origin":"IN","price":"5.00","sku":"assam","tins_g":[50,100]}},{"source":"shop","file":"teas/black.json","doc":{"added":"2026-01-05","brewing":{"celsius":95,"seconds":120},"kind":"black","name":"Assam","origin":"IN","price":"6.50","sku":"assam","tins_g":[50,100]}}]}
changes:
- {"op":"update","collection":"teas","id":"assam","file":"teas/black.json","doc":{"added":"2026-01-05","brewing":{"celsius":95,"seconds":120},"kind":"black","name":"Assam","origin":"IN","price":"6.50","sku":"assam","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"keemun","file":"teas/black.json","doc":{"added":"2026-01-05","brewing":{"celsius":95,"seconds":120},"kind":"black","name":"Keemun","origin":"CN","price":"7.50","sku":"keemun","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"uva","file":"teas/black.json","doc":{"added":"2026-01-05","brewing":{"celsius":95,"seconds":120},"kind":"black","name":"Uva","origin":"LK","price":"8.50","sku":"uva","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"sencha","file":"teas/green.json","doc":{"added":"2026-01-05","brewing":{"celsius":75,"seconds":120},"kind":"green","name":"Sencha","origin":"JP","price":"6.50","sku":"sencha","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"longjing","file":"teas/green.json","doc":{"added":"2026-01-05","brewing":{"celsius":75,"seconds":120},"kind":"green","name":"Longjing","origin":"CN","price":"7.50","sku":"longjing","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"gyokuro","file":"teas/green.json","doc":{"added":"2026-01-05","brewing":{"celsius":75,"seconds":120},"kind":"green","name":"Gyokuro","origin":"JP","price":"8.50","sku":"gyokuro","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"tieguanyin","file":"teas/oolong.json","doc":{"added":"2026-01-05","brewing":{"celsius":90,"seconds":120},"kind":"oolong","name":"Tieguanyin","origin":"CN","price":"6.50","sku":"tieguanyin","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"dongding","file":"teas/oolong.json","doc":{"added":"2026-01-05","brewing":{"celsius":90,"seconds":120},"kind":"oolong","name":"Dongding","origin":"TW","price":"7.50","sku":"dongding","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"alishan","file":"teas/oolong.json","doc":{"added":"2026-01-05","brewing":{"celsius":90,"seconds":120},"kind":"oolong","name":"Alishan","origin":"TW","price":"8.50","sku":"alishan","tins_g":[50,100]}}
- {"op":"insert","collection":"countries","id":"CN","file":"countries.csv","doc":{"code":"CN","duty_percent":0.0,"name":"China"}}
- {"op":"insert","collection":"countries","id":"IN","file":"countries.csv","doc":{"code":"IN","duty_percent":0.0,"name":"India"}}
- {"op":"insert","collection":"countries","id":"JP","file":"countries.csv","doc":{"code":"JP","duty_percent":0.0,"name":"Japan"}}
- {"op":"insert","collection":"countries","id":"LK","file":"countries.csv","doc":{"code":"LK","duty_percent":0.0,"name":"Sri Lanka"}}
- {"op":"insert","collection":"countries","id":"TW","file":"countries.csv","doc":{"code":"TW","duty_percent":0.0,"name":"Taiwan"}}
- {"op":"insert","collection":"tags","id":"shop|v1.0.0","tag":"v1.0.0","doc":{"commit":"1247f3673d405a63995dadbeef199d6bc008e2b8","date":"2023-11-15T22:13:20Z","message":"edit","name":"v1.0.0","source":"shop"}}
---
source: "shop"
revision: "v1.1.0"
commit: "b2b9cf24a2011e2447fabbe2f6cab52394147235"
date: "2023-11-16T22:13:20Z"
counts: {"teas":{"insert":2,"update":2},"tags":{"insert":1}}
changes:
- {"op":"insert","collection":"teas","id":"darjeeling","file":"teas/black.json","doc":{"added":"2026-02-05","brewing":{"celsius":95,"seconds":120},"kind":"black","name":"Darjeeling","origin":"IN","price":"9.50","sku":"darjeeling","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"biluochun","file":"teas/green.json","doc":{"added":"2026-02-05","brewing":{"celsius":75,"seconds":120},"kind":"green","name":"Biluochun","origin":"CN","price":"9.50","sku":"biluochun","tins_g":[50,100]}}
- {"op":"update","collection":"teas","id":"dongding","file":"teas/oolong.json","doc":{"added":"2026-01-05","brewing":{"celsius":90,"seconds":120},"kind":"oolong","name":"Dongding","origin":"TW","price":"7.90","sku":"dongding","tins_g":[50,100]}}
- {"op":"update","collection":"teas","id":"alishan","file":"teas/oolong.json","doc":{"added":"2026-01-05","brewing":{"celsius":90,"seconds":150},"kind":"oolong","name":"Alishan","origin":"TW","price":"8.50","sku":"alishan","tins_g":[50,100,250]}}
- {"op":"insert","collection":"tags","id":"shop|v1.1.0","tag":"v1.1.0","doc":{"commit":"b2b9cf24a2011e2447fabbe2f6cab52394147235","date":"2023-11-16T22:13:20Z","message":"edit","name":"v1.1.0","source":"shop"}}
---
source: "shop"
revision: "v1.2.0"
commit: "89be81be5d5539dcad12be09039a1ca271ff0585"
date: "2023-11-17T22:13:20Z"
counts: {"teas":{"update":1,"insert":1},"tags":{"insert":1}}
changes:
- {"op":"update","collection":"teas","id":"longjing","file":"teas/green.json","doc":{"added":"2026-01-05","brewing":{"celsius":75,"seconds":120},"kind":"green","name":"Longjing","origin":"CN","price":"7.90","sku":"longjing","tins_g":[50,100]}}
- {"op":"insert","collection":"teas","id":"dahongpao","file":"teas/oolong.json","doc":{"added":"2026-03-05","brewing":{"celsius":90,"seconds":120},"kind":"oolong","name":"Dahongpao","origin":"CN","price":"9.50","sku":"dahongpao","tins_g":[50,100]}}
- {"op":"insert","collection":"tags","id":"shop|v1.2.0","tag":"v1.2.0","doc":{"commit":"89be81be5d5539dcad12be09039a1ca271ff0585","date":"2023-11-17T22:13:20Z","message":"edit","name":"v1.2.0","source":"shop"}}
---
source: "shop"
revision: "v1.3.0"
commit: "44d159ead65dba51a298a7c552b8a635ad43a5e2"
date: "2023-11-18T22:13:20Z"
counts: {"teas":{"update":2,"remove":1},"tags":{"insert":1}}
changes:
- {"op":"update","collection":"teas","id":"keemun","file":"teas/black.json","doc":{"added":"2026-01-05","brewing":{"celsius":95,"seconds":150},"kind":"black","name":"Keemun","origin":"CN","price":"7.90","sku":"keemun","tins_g":[50,100,250]}}
- {"op":"update","collection":"teas","id":"biluochun","file":"teas/green.json","doc":{"added":"2026-02-05","brewing":{"celsius":75,"seconds":120},"kind":"green","name":"Biluochun","origin":"CN","price":"9.90","sku":"biluochun","tins_g":[50,100]}}
- {"op":"remove","collection":"teas","id":"tieguanyin"}
- {"op":"insert","collection":"tags","id":"shop|v1.3.0","tag":"v1.3.0","doc":{"commit":"44d159ead65dba51a298a7c552b8a635ad43a5e2","date":"2023-11-18T22:13:20Z","message":"edit","name":"v1.3.0","source":"shop"}}
---
source: "shop"
revision: "v1.3.1"
commit: "9c516d66f3fcb791980f43ef325caaa21ba67c93"
date: "2023-11-19T22:13:20Z"
counts: {"notes":{"insert":1},"tags":{"insert":1}}
problems:
- {"key":"e76898c7418b78d7","severity":"warning","source":"shop","revision":"v1.3.1","cause":"repeats the key `text`; the last one wins","collection":"notes","file":"notes.yaml","tag":"v1.3.1","line":2}
changes:
- {"op":"insert","collection":"notes","id":"v1.3.1","file":"notes.yaml","tag":"v1.3.1","doc":{"$schema":"x","_id":7,"big":1.0e+16,"text":"second"}}
- {"op":"insert","collection":"tags","id":"shop|v1.3.1","tag":"v1.3.1","doc":{"commit":"9c516d66f3fcb791980f43ef325caaa21ba67c93","date":"2023-11-19T22:13:20Z","message":"edit","name":"v1.3.1","source":"shop"}}
---
source: "registry"
revision: "3e16a921c2b731c38b46c1e4fe904b2b0bafe35d"
commit: "3e16a921c2b731c38b46c1e4fe904b2b0bafe35d"
date: "2023-11-15T22:13:20Z"
actions: ["update http","update legacy","update sockets","update web"]
counts: {"packages":{"insert":4},"versions":{"insert":4},"dependencies":{"insert":3}}
changes:
- {"op":"insert","collection":"packages","id":"http","action":"update http","doc":{"description":"The http package","latest":"1.0","name":"http"}}
- {"op":"insert","collection":"versions","id":"http|1.0","action":"update http","doc":{"package":"http","released":"2026-01-01","version":"1.0"}}
- {"op":"insert","collection":"dependencies","id":"http|sockets","action":"update http","doc":{"constraint":">=1","package":"http","requires":"sockets"}}
- {"op":"insert","collection":"packages","id":"legacy","action":"update legacy","doc":{"description":"The legacy package","latest":"0.9","name":"legacy"}}
- {"op":"insert","collection":"versions","id":"legacy|0.9","action":"update legacy","doc":{"package":"legacy","released":"2026-01-01","version":"0.9"}}
- {"op":"insert","collection":"packages","id":"sockets","action":"update sockets","doc":{"description":"The sockets package","latest":"1.0","name":"sockets"}}
- {"op":"insert","collection":"versions","id":"sockets|1.0","action":"update sockets","doc":{"package":"sockets","released":"2026-01-01","version":"1.0"}}
- {"op":"insert","collection":"packages","id":"web","action":"update web","doc":{"description":"The web package","latest":"1.0","name":"web"}}
- {"op":"insert","collection":"versions","id":"web|1.0","action":"update web","doc":{"package":"web","released":"2026-01-01","version":"1.0"}}
- {"op":"insert","collection":"dependencies","id":"web|http","action":"update web","doc":{"constraint":">=1","package":"web","requires":"http"}}
- {"op":"insert","collection":"dependencies","id":"web|legacy","action":"update web","doc":{"constraint":">=0.9","package":"web","requires":"legacy"}}
---
source: "registry"
revision: "b17025ddeb57093eb20d452812b7ff922827f475"
commit: "b17025ddeb57093eb20d452812b7ff922827f475"
date: "2023-11-16T22:13:20Z"
actions: ["update http","withdraw legacy","update tls","update web"]
counts: {"packages":{"update":2,"remove":1,"insert":1},"versions":{"insert":3,"remove":1},"dependencies":{"remove":2,"insert":2,"update":1}}
changes:
- {"op":"update","collection":"packages","id":"http","action":"update http","doc":{"description":"The http package","latest":"1.1","name":"http"}}
- {"op":"insert","collection":"versions","id":"http|1.1","action":"update http","doc":{"package":"http","released":"2026-02-01","version":"1.1"}}
- {"op":"remove","collection":"dependencies","id":"http|sockets","action":"update http"}
- {"op":"insert","collection":"dependencies","id":"http|tls","action":"update http","doc":{"constraint":">=1","package":"http","requires":"tls"}}
- {"op":"remove","collection":"packages","id":"legacy","action":"withdraw legacy"}
- {"op":"remove","collection":"versions","id":"legacy|0.9","action":"withdraw legacy"}
- {"op":"insert","collection":"packages","id":"tls","action":"update tls","doc":{"description":"The tls package","latest":"1.0","name":"tls"}}
- {"op":"insert","collection":"versions","id":"tls|1.0","action":"update tls","doc":{"package":"tls","released":"2026-01-01","version":"1.0"}}
- {"op":"insert","collection":"dependencies","id":"tls|sockets","action":"update tls","doc":{"constraint":">=1","package":"tls","requires":"sockets"}}
- {"op":"update","collection":"packages","id":"web","action":"update web","doc":{"description":"The web package","latest":"2.0","name":"web"}}
- {"op":"insert","collection":"versions","id":"web|2.0","action":"update web","doc":{"package":"web","released":"2026-02-01","version":"2.0"}}
- {"op":"remove","collection":"dependencies","id":"web|legacy","action":"update web"}
- {"op":"update","collection":"dependencies","id":"web|http","action":"update web","doc":{"constraint":">=1.1","package":"web","requires":"http"}}
---
summary: {"insert":40,"update":9,"move":0,"remove":5}
revisions: 8
collections: {"teas":{"types":{"price":"decimal","added":"date","tins_g":["int"]},"indexes":[["origin"],["kind","price"]],"history":true,"references":{"origin":"countries"},"max_removed":"50%","max_entities":1000},"countries":{"types":{"duty_percent":"float"},"max_removed":3},"notes":{},"tags":{"types":{"date":"datetime"}},"packages":{"writer":"handler"},"versions":{"writer":"handler","types":{"released":"date"}},"dependencies":{"writer":"handler","indexes":[["package"]]}}
entities: {"teas":11,"countries":5,"notes":1,"tags":5,"packages":4,"versions":6,"dependencies":3}
sources: {"outlet":{"revision":"v1","commit":"4b2ae2f3196f527891c0f4995738dbaf58f26e50","date":"2023-11-15T22:13:20Z","follow":"tags","refs":"3d1ce3b54b7c12c7","readings":{"teas":{"fingerprint":"bbc7fefe8aa13abe","found":true}}},"shop":{"revision":"v1.3.1","commit":"9c516d66f3fcb791980f43ef325caaa21ba67c93","date":"2023-11-19T22:13:20Z","follow":"tags","refs":"fb1b8d9139b8c316","readings":{"teas":{"fingerprint":"bbc7fefe8aa13abe","found":true},"countries":{"fingerprint":"0c91ab08c412e99b","found":true},"notes":{"fingerprint":"ee4396e90e699f72","found":true},"tags":{"fingerprint":"9b4330cf852046d7","found":true}}},"registry":{"revision":"b17025ddeb57093eb20d452812b7ff922827f475","commit":"b17025ddeb57093eb20d452812b7ff922827f475","date":"2023-11-16T22:13:20Z","follow":"commits","refs":"a6f3ae58886c7639","readings":{"$handler":{"fingerprint":"bc4a0448bef82060","found":true}}}}
open: {"error":1,"warning":1}
first_open:
- {"key":"c3509a1ff4f2fbf5","severity":"error","source":"shop","revision":"v1.0.0","cause":"different records share this id (outlet:teas/black.json, shop:teas/black.json); the last wins, so keep one","collection":"teas","file":"teas/black.json","record":"assam"}
- {"key":"e76898c7418b78d7","severity":"warning","source":"shop","revision":"v1.3.1","cause":"repeats the key `text`; the last one wins","collection":"notes","file":"notes.yaml","tag":"v1.3.1","line":2}
digest: "sha256:6d793b3c4228f43ee1d73efa6fb0052a73e21265dcda55934a2d6625cdee72bf"
