// The code that opens a table from another engine. It is that of docs/engines.md, and a test keeps it so.

import { identifier, propertyValue, pythonText, shellWord, sqlText } from "../lib/quote.js";

/**
 * @typedef {TableLocation & {catalog: string, formats: string[]}} Target
 * @typedef {{note: string, code: string[]}} Snippet
 */

/** @type {Map<string, (target: Target) => Snippet>} */
export const engines = new Map([["DuckDB", duckDB], ["Python", python], ["Spark", spark], ["Trino", trino]]);

/** @param {(string | false | undefined)[]} parts */
const lines = (...parts) => parts.filter((part) => part !== false && part !== undefined).join("\n");

/** @param {Target} target */
const onS3 = ({ location }) => location.startsWith("s3://");

/** @param {string} formats */
const needs = (formats) => ({ note: `This engine needs the table published as ${formats}. Add that to publish.formats in the tables file, and run cdclake apply.`, code: [] });

/**
 * @param {Target} target
 * @returns {Snippet}
 */
function duckDB(target) {
  const { location, endpoint, region, formats } = target;
  const [, scheme, host] = endpoint?.match(/^(?:(https?):\/\/)?(.*?)\/?$/) ?? [];
  const options = ["TYPE s3", "KEY_ID 'YOUR_KEY'", "SECRET 'YOUR_SECRET'", region && `REGION ${sqlText(region)}`,
    host && `ENDPOINT ${sqlText(host)}, URL_STYLE 'path'`, scheme === "http" && "USE_SSL false"];
  const secret = onS3(target) && `CREATE SECRET (${options.filter(Boolean).join(", ")});`;
  if (formats.includes("iceberg")) {
    const scan = `FROM iceberg_scan(${sqlText(`${location}/.hoodie/cdclake/iceberg`)});`;
    return { note: "Reads the Iceberg table.", code: [lines("INSTALL httpfs; INSTALL avro; INSTALL iceberg; LOAD iceberg;", secret, scan)] };
  }
  if (!formats.includes("delta")) return needs("Iceberg or Delta");
  return { note: "Reads the Delta table.", code: [lines("INSTALL httpfs; INSTALL delta;", secret, `FROM delta_scan(${sqlText(location)});`)] };
}

/**
 * @param {Target} target
 * @returns {Snippet}
 */
function python(target) {
  const { table, location, endpoint, catalog, formats } = target;
  const keys = onS3(target) ? " It takes its keys from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and its region from AWS_REGION." : "";
  if (formats.includes("iceberg")) {
    return { note: `PyIceberg reads the Iceberg table through the catalog.${keys}`, code: [lines(
      "from pyiceberg.catalog.rest import RestCatalog\n",
      `store = {${endpoint ? `"s3.endpoint": ${pythonText(endpoint)}` : ""}}`,
      `catalog = RestCatalog("lake", uri=${pythonText(catalog)}, token="YOUR_TOKEN", **store)`,
      `rows = catalog.load_table(${pythonText(`default.${table}`)}).scan().to_arrow()`)] };
  }
  const store = `store = {${endpoint ? `"aws_endpoint_url": ${pythonText(endpoint)}, "aws_allow_http": "true"` : ""}}`;
  if (formats.includes("delta")) {
    return { note: `Polars reads the Delta table.${keys}`, code: [lines(
      "import polars\n", store, `rows = polars.scan_delta(${pythonText(location)}, storage_options=store).collect()`)] };
  }
  return { note: `hudi-rs reads the Hudi table.${keys}`, code: [lines("from hudi import HudiReadOptions, HudiTableBuilder\n", store,
    `rows = HudiTableBuilder.from_base_uri(${pythonText(location)}).with_options(store).build().read(HudiReadOptions())`)] };
}

/**
 * @param {Target} target
 * @returns {Snippet}
 */
function spark(target) {
  const { table, location, endpoint, catalog, formats } = target;
  const shell = (/** @type {string} */ packages, /** @type {string[]} */ ...settings) => [
    `pyspark --packages ${packages},org.apache.hadoop:hadoop-aws:3.3.4`, ...settings,
    ...(endpoint ? [`${shellWord(`spark.hadoop.fs.s3a.endpoint=${endpoint}`)} --conf spark.hadoop.fs.s3a.path.style.access=true`] : []),
  ].join(" \\\n  --conf ");
  const load = (/** @type {string} */ format) => `rows = spark.read.format("${format}").load(${pythonText(location.replace(/^s3:/, "s3a:"))})`;
  if (!formats.includes("iceberg") && !formats.includes("delta")) {
    return { note: "Reads the Hudi table.", code: [shell("org.apache.hudi:hudi-spark3.5-bundle_2.12:1.2.0",
      "spark.serializer=org.apache.spark.serializer.KryoSerializer", "spark.sql.extensions=org.apache.spark.sql.hudi.HoodieSparkSessionExtension"), load("hudi")] };
  }
  const start = shell("org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.12.0,io.delta:delta-spark_2.12:3.3.2",
    "spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension", "spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.hadoop.fs.s3.impl=org.apache.hadoop.fs.s3a.S3AFileSystem");
  if (formats.includes("delta")) return { note: "Reads the Delta table.", code: [start, load("delta")] };
  const set = (/** @type {string} */ name, /** @type {string} */ value) => `spark.conf.set("spark.sql.catalog.lake${name}", ${pythonText(value)})`;
  return { note: "Reads the Iceberg table through the catalog.", code: [start, lines(
    set("", "org.apache.iceberg.spark.SparkCatalog"), set(".type", "rest"), set(".uri", catalog), set(".token", "YOUR_TOKEN"),
    set(".io-impl", "org.apache.iceberg.hadoop.HadoopFileIO"),
    `${set(".cache-enabled", "false")}  # or it keeps answering from the version that it saw first`,
    `rows = spark.table(${pythonText(`lake.default.${identifier(table, "`")}`)})`)] };
}

/**
 * @param {Target} target
 * @returns {Snippet}
 */
function trino(target) {
  const { table, endpoint, region = "us-east-1", catalog, formats } = target;
  if (!formats.includes("iceberg")) return needs("Iceberg");
  if (!onS3(target)) return { note: "This lake is in a folder. Trino reads one on S3.", code: [] };
  return {
    note: "Save the first as etc/catalog/lake.properties. Do not use Trino's Hudi connector: it gives outdated rows, and no error.",
    code: [lines(
      "connector.name=iceberg", "iceberg.catalog.type=rest", `iceberg.rest-catalog.uri=${propertyValue(catalog)}`, "iceberg.rest-catalog.security=OAUTH2",
      "iceberg.rest-catalog.oauth2.token=YOUR_TOKEN", "iceberg.rest-catalog.case-insensitive-name-matching=true", "fs.native-s3.enabled=true",
      endpoint && `s3.endpoint=${propertyValue(endpoint)}`, `s3.region=${propertyValue(region)}`, endpoint && "s3.path-style-access=true",
      "s3.aws-access-key=YOUR_KEY", "s3.aws-secret-key=YOUR_SECRET"),
    `SELECT * FROM lake.default.${identifier(table)}`],
  };
}
