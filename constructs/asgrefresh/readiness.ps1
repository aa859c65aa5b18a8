$asgrefresh = Join-Path $env:ProgramFiles 'asgrefresh'
New-Item -ItemType Directory -Force -Path $asgrefresh | Out-Null
Set-Content -Path "$asgrefresh\result" -Value $(if ($success) { 'CONTINUE' } else { 'ABANDON' })
Set-Content -Path "$asgrefresh\report.ps1" -Value @'
# Keeps running, because leaving a warm pool asks again and user data runs only once.
$ErrorActionPreference = 'Stop'
$imds = 'http://169.254.169.254/latest'
while ($true) {
  try {
    $token = Invoke-RestMethod -TimeoutSec 5 -Method Put -Uri "$imds/api/token" -Headers @{'X-aws-ec2-metadata-token-ttl-seconds' = '300'}
    $headers = @{'X-aws-ec2-metadata-token' = $token}
    $target = Invoke-RestMethod -TimeoutSec 5 -Uri "$imds/meta-data/autoscaling/target-lifecycle-state" -Headers $headers
    if ($target -ne $reported -and $target -match '^(InService|Warmed:)') {
      $id = Invoke-RestMethod -TimeoutSec 5 -Uri "$imds/meta-data/instance-id" -Headers $headers
      $instance = Get-ASAutoScalingInstance -Region @REGION@ -InstanceId $id
      if ($instance.LifecycleState -like '*Pending:Wait') {
        Complete-ASLifecycleAction -Region @REGION@ -AutoScalingGroupName $instance.AutoScalingGroupName -InstanceId $id -LifecycleHookName @HOOK@ -LifecycleActionResult (Get-Content "$PSScriptRoot\result")
        $reported = $target
      } elseif ($instance.LifecycleState -eq $target) {
        $reported = $target
      }
    }
  } catch {
    Set-Content -Path "$PSScriptRoot\last-error" -Value $_
  }
  Start-Sleep -Seconds 5
}
'@
$asgrefreshAction = New-ScheduledTaskAction -Execute 'powershell.exe' -Argument "-NoProfile -ExecutionPolicy Bypass -File `"$asgrefresh\report.ps1`""
$asgrefreshSettings = New-ScheduledTaskSettingsSet -ExecutionTimeLimit ([TimeSpan]::Zero)
Register-ScheduledTask -Force -TaskName 'asgrefresh-readiness' -User 'SYSTEM' -Action $asgrefreshAction -Settings $asgrefreshSettings -Trigger (New-ScheduledTaskTrigger -AtStartup) | Out-Null
Start-ScheduledTask -TaskName 'asgrefresh-readiness'
