<!-- What PySpark needs to read and write Delta Lake and Iceberg. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lakemirror.tests</groupId>
  <artifactId>spark</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties>
    <!-- PySpark brings the rest. -->
    <includeGroupIds>io.delta,org.apache.iceberg,io.unitycatalog</includeGroupIds>
  </properties>
  <dependencies>
    <dependency><groupId>io.delta</groupId><artifactId>delta-spark_4.1_2.13</artifactId><version>4.4.1</version></dependency>
    <dependency><groupId>org.apache.iceberg</groupId><artifactId>iceberg-spark-runtime-4.1_2.13</artifactId><version>1.12.0</version></dependency>
    <dependency><groupId>org.apache.iceberg</groupId><artifactId>iceberg-aws-bundle</artifactId><version>1.12.0</version></dependency>
  </dependencies>
</project>
