# Shopify: the Admin API. The plan is a first guess, and each shop's responses give its real sizes.
#
# Sources, January 2027: shopify.dev/docs/api/usage/rate-limits for the rates. Two REST sizes and the cost of queries
# are from copies of its pages, the other sizes are inferred, and the wording of the variant cap is from users' reports.
version: 1
upstream: "*.myshopify.com"
plan: standard
keys:
  shop: host

rules:
  - name: rest
    description: REST
    match: /admin/
    unless: {path: ["*/graphql.json", /admin/oauth/*]}
    per: shop
    provisional: true
    limit:
      standard: 40/20s burst 40
      advanced: 80/20s burst 80
      plus: 400/20s burst 400
      enterprise: 800/20s burst 800

  - name: graphql
    description: GraphQL
    match: /admin/
    if: {path: "*/graphql.json"}
    per: shop
    unit: points
    cost: func:shopify.query-cost
    provisional: true
    limit:
      standard: 2000/20s burst 2000
      advanced: 4000/20s burst 4000
      plus: 20000/20s burst 20000
      enterprise: 40000/20s burst 40000

signs:
  - status: 429
    if:
      - "func:shopify.past-last-page": true # an offset above 100,000
      - "body:errors": &variant-cap Daily variant creation limit* # it has no code
      - "body:errors.*": *variant-cap
    kind: final
  - {status: 430, kind: throttled} # its guard against traffic that looks hostile

classify: func:shopify.buckets # reads the buckets' state, and GraphQL's errors and costs
