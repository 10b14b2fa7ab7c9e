<?xml version='1.0' encoding='utf-8'?>
<testsuites name="synclab" time="0.002" tests="2" failures="1" errors="0" skipped="0">
  <testsuite name="Scenarios" time="0.002" tests="2" failures="1" errors="0" skipped="0">
    <properties>
      <property name="sync" value="reference" />
      <property name="stack" value="virtual" />
      <property name="seed" value="0" />
    </properties>
    <testcase classname="scenarios" name="good" time="0.001" />
    <testcase classname="scenarios" name="wrong" time="0.001">
      <failure type="fail" message="currency euro is not as the scenario expects (line 3)">wrong failed: currency euro is not as the scenario expects (line 3) (rule R8)
  10:00:01  currencies[1]@0  Name "Euro"   applied
  Name: expected "Evro", found "Euro"
  Again: synclab run run/again/wrong.yaml --stack virtual --seed 0</failure>
    </testcase>
  </testsuite>
</testsuites>