(
set +eu
mkdir -p /var/lib/asgrefresh
if [ "$exitCode" = 0 ]; then echo CONTINUE; else echo ABANDON; fi >/var/lib/asgrefresh/result
cat >/var/lib/asgrefresh/report <<'ASGREFRESH'
#!/bin/bash
# Keeps running, because leaving a warm pool asks again and user data runs only once.
PATH=$PATH:/usr/local/bin:/snap/bin
imds() { curl -fsS -m 5 --noproxy '*' "http://169.254.169.254/latest/$1" "${@:2}"; }
meta() { imds "meta-data/$1" -H "X-aws-ec2-metadata-token: $token"; }
api() { aws autoscaling "$@" --region @REGION@ --output text; }
report() {
  id=$(meta instance-id) && [ -n "$id" ] || return
  found=$(api describe-auto-scaling-instances --instance-ids "$id" --query 'AutoScalingInstances[0].[LifecycleState,AutoScalingGroupName]') || return
  IFS=$'\t' read -r state group <<<"$found"
  [ "$state" = "$target" ] && return
  [[ $state = *Pending:Wait ]] && api complete-lifecycle-action --auto-scaling-group-name="$group" --instance-id "$id" \
    --lifecycle-hook-name @HOOK@ --lifecycle-action-result "$(cat /var/lib/asgrefresh/result)"
}
while :; do
  token=$(imds api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 300')
  target=$(meta autoscaling/target-lifecycle-state)
  case $target in
    "$reported") ;;
    InService | Warmed:*) report && reported=$target ;;
  esac
  sleep 5
done
ASGREFRESH
cat >/etc/systemd/system/asgrefresh-readiness.service <<'ASGREFRESH'
[Unit]
Description=Report the boot script's result to Auto Scaling
[Service]
ExecStart=/bin/bash /var/lib/asgrefresh/report
Restart=always
[Install]
WantedBy=multi-user.target
ASGREFRESH
systemctl enable asgrefresh-readiness.service
systemctl start --no-block asgrefresh-readiness.service
) || echo 'asgrefresh: could not start the readiness report' >&2
