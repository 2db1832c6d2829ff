# shellcheck shell=bash
# The programs that check deploy/. Source tools.sh first.

need_helm() { need helm conda:kubernetes-helm=4.2.0 brew:helm; }

need_deploy_tools() {
  need_helm
  need kube-apiserver conda:kubernetes-server=1.34.3
  need kubectl conda:kubernetes-client=1.34.3
  need etcd conda:etcd
  need docker-compose conda:docker-compose
  need systemd-analyze apt:systemd
  # What the image's entrypoint runs, and the namespaces that it is tried in.
  need tini apt:tini
  need pgrep apt:procps
  need unshare apt:util-linux

  # KEDA's Go module has the definition of a ScaledJob.
  local keda=github.com/kedacore/keda/v2@v2.17.2
  need_go
  go mod download "$keda"
  TERRACE_TEST_KEDA="$(go env GOMODCACHE)/$keda"
  export TERRACE_TEST_KEDA
}
