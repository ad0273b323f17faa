"""The job of test_spark.py. It runs in Spark's own venv: spark-submit spark_job.py JDBC_URL USER PASSWORD"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

url, user, password = sys.argv[1:]
database = {"url": url, "user": user, "password": password, "driver": "org.postgresql.Driver"}
spark = SparkSession.builder.appName("nightly").getOrCreate()
customers = spark.read.format("jdbc").options(dbtable="customers", **database).load()
orders = spark.read.format("jdbc").options(query='select customer, total from sales."Orders"', **database).load()

mailing = customers.where("active").select("id", f.lower("email").alias("mail"), f.sha2("email", 256).alias("digest"))
mailing.write.format("jdbc").options(dbtable="public.mailing", **database).save()

joined = customers.join(orders, customers.id == orders.customer)
joined.groupBy(customers.email.alias("who")).agg(f.sum("total").alias("spent")).write.saveAsTable("spending")
best = "select upper(who) as name, sha2(who, 256) as digest, spent from spending where spent > 5"
spark.sql(f"create table best using parquet as {best}")
spark.stop()
