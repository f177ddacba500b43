"""What the scripts that Go drives have in common: the protocol, Spark, and the way to MinIO."""
import json
import os
import sys
import tempfile

# Spark's JVM inherits descriptor 1 and Hudi prints there, so answers get a descriptor of their own.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def serve(worker):
    """Answer each line {"function", "args"} with {"result"} or {"error"}, by calling a method of worker."""
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = json.dumps({"result": getattr(worker, request["function"])(**request["args"])})
        except BaseException as error:  # A panic in Rust is no Exception.
            answer = json.dumps({"error": explain(error)})
        print(answer, file=answers, flush=True)


def explain(error):
    """The outermost and innermost messages of an error, which may be a Java stack trace."""
    lines = [line.strip() for line in f"{type(error).__name__}: {error}".splitlines() if line.strip()]
    causes = [line for line in lines if line.startswith("Caused by:")]
    return " | ".join(line[:700] for line in lines[:2] + causes[-1:])


def s3_options():
    """The store's settings, as the Rust libraries take them."""
    if "S3_ENDPOINT_URL" not in os.environ:
        return {}
    return {
        "aws_endpoint_url": os.environ["S3_ENDPOINT_URL"],
        "aws_region": os.environ["S3_REGION"],
        "aws_access_key_id": os.environ["S3_ACCESS_KEY"],
        "aws_secret_access_key": os.environ["S3_SECRET_KEY"],
        "aws_allow_http": "true",
    }


def run_snippet(code, **names):
    """Runs Python from the manual, which leaves its result in a variable named orders."""
    exec(code, names)
    return names["orders"]


def spark_path(path):
    return path.replace("s3://", "s3a://", 1)


# Small tables are read soonest with the quick compiler alone.
SMALL_TABLES = {
    "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.sql.shuffle.partitions": "1",
}


def start_spark(hudi_release, master, settings):
    """A session with that release of Hudi."""
    return start_spark_with(f"{os.environ['HUDI_JARS']}/hudi-spark3.5-bundle_2.12-{hudi_release}.jar", master, {
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
        **settings,
    })


def start_spark_with(jars, master, settings):
    """A session on loopback."""
    os.environ.update(TZ="UTC", SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.extraClassPath": f"{jars}:{os.environ['S3A_JARS']}/*",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.local.dir": tempfile.mkdtemp(),
        "spark.sql.session.timeZone": "UTC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Only the keys given here are tried, never a metadata service.
        "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        **settings,
    }
    if s3 := s3_options():
        settings.update({
            "spark.hadoop.fs.s3a.endpoint": s3["aws_endpoint_url"],
            "spark.hadoop.fs.s3a.endpoint.region": s3["aws_region"],
            "spark.hadoop.fs.s3a.access.key": s3["aws_access_key_id"],
            "spark.hadoop.fs.s3a.secret.key": s3["aws_secret_access_key"],
            "spark.hadoop.fs.s3a.path.style.access": "true",
        })
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark
