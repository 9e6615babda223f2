-- Shows a ledger of format 1 to one connection as the migrations would leave it. The file is not changed.
CREATE TEMP VIEW requests AS
SELECT *, NULL AS session, NULL AS provider, NULL AS requested_model,
    cost_usd IS NOT NULL AND (NOT complete OR (route = 'openrouter' AND cost_usd = 0)) AS estimated,
    iif(route = 'chatgpt', 'ChatGPT', NULL) AS subscription,
    NULL AS quota, NULL AS billing
FROM main.requests;

CREATE TEMP VIEW latest AS SELECT '' AS kind, '' AS key, 0 AS time_ns, '' AS json WHERE 0;
