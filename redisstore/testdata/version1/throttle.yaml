# The first release ran on this file, and left state.txt in Redis. Change neither.
version: 1
max_wait: 30s
max_queue: 500
max_attempts: 3
max_body: 64KiB
redis: {url: "redis://localhost:6379/2", prefix: shop, outage: refuse, timeout: 250ms, replicas: 3}
upstreams:
  - name: api
    url: https://api.example.com
    plan: free
    rules:
      - {match: /unnamed-window, limit: 10/h}
      - {name: bucket, match: /bucket, limit: 1/h burst 10}
      - {match: /unnamed-counter, limit: 10/h counter}
      - {name: fixed, match: /fixed, limit: 10/h fixed}
      - {name: daily, match: /daily, limit: 10/day clock Europe/Paris}
      - {name: monthly, match: /monthly, limit: 10/month clock UTC}
      - {name: leaky, match: /leaky, limit: 1/h leaky}
      - {name: tokens, match: /tokens, unit: tokens, cost: 100000, limit: 1000000/day}
      - {name: channel, match: "/channels/{id}", per: [tenant, "path:id"], limit: 10/h}
      - {name: team, match: /teams, per: "header:X-Team|query:team", limit: 10/h}
      - {name: account, match: /account, plan: free, limit: 10/h}
      - {name: account, match: /account, plan: pro, limit: 15/h}
      - {name: slots, match: /slots, limit: 10 concurrent}
      - {name: paused, match: /paused, limit: 10/h}
  - name: shops
    url: https://*.example.org
    rules:
      - {name: shop, per: host, limit: 10/h}
  - name: stripe
    url: https://api.stripe.com
    profile: stripe
    plan: live
    limits: {search: 10/h}
