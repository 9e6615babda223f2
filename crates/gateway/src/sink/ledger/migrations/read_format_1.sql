-- Shows a ledger of format 1 to one connection as the migrations would leave it. The file is not changed.
CREATE TEMP VIEW requests AS
SELECT *, NULL AS session, NULL AS provider, NULL AS requested_model,
    NOT complete AND cost_usd IS NOT NULL AS estimated, iif(route = 'chatgpt', 'ChatGPT', NULL) AS subscription,
    NULL AS quota, NULL AS billing
FROM main.requests;

CREATE TEMP VIEW latest AS SELECT '' AS kind, '' AS key, 0 AS time_ns, '' AS json WHERE 0;
