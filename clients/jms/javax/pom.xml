<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>baton</groupId>
    <artifactId>baton-jms-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>baton-jms-javax</artifactId>
  <description>Baton's client for javax.jms</description>

  <properties>
    <rewritten>${project.build.directory}/src</rewritten>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.qpid</groupId>
      <artifactId>qpid-jms-client</artifactId>
      <version>1.15.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-kahadb-store</artifactId>
      <version>5.19.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <sourceDirectory>${rewritten}/main/java</sourceDirectory>
    <testSourceDirectory>${rewritten}/test/java</testSourceDirectory>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- These are slow, so here they run only when -Dtest names them. -->
          <excludes>
            <exclude>**/BridgeFaultTest*</exclude>
            <exclude>**/BridgeSettingsTest*</exclude>
            <exclude>**/*$*</exclude>
          </excludes>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <version>3.1.0</version>
        <executions>
          <execution>
            <phase>generate-sources</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <sync todir="${rewritten}" overwrite="true">
                  <!-- The test with Narayana and PostgreSQL is slow, so it runs only once. -->
                  <fileset dir="${project.basedir}/../src" excludes="**/Narayana*,**/Database.java"/>
                </sync>
                <replace dir="${rewritten}" token="jakarta.jms" value="javax.jms" encoding="UTF-8"/>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>bridge</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-shade-plugin</artifactId>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
