# Google's cloud controller manager, for a workload cluster. Fill it in with 'clusterctl generate yaml --from'.
# It initializes Nodes and serves LoadBalancer Services. Pod ranges and routes are left to kubeadm and the CNI.
# CCM_CONTROLLERS and CCM_ALPHA_FEATURES leave Services to Plimsoll: see docs/user/services-gcp.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cloud-controller-manager
  namespace: kube-system
data:
  gce.conf: |
    [global]
    project-id = ${GCP_PROJECT}
    network-project-id = ${GCP_HOST_PROJECT:=${GCP_PROJECT}}
    network-name = ${GCP_NETWORK_NAME}
    subnetwork-name = ${GCP_SUBNET_NAME:=${GCP_NETWORK_NAME}}
    node-tags = ${CLUSTER_NAME}-node
    multizone = true
    alpha-features = ${CCM_ALPHA_FEATURES:=""}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cloud-controller-manager
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cloud-controller-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cloud-controller-manager
    spec:
      serviceAccountName: cloud-controller-manager
      priorityClassName: system-cluster-critical
      # It has to run before its Node is initialized and before there is a pod network.
      hostNetwork: true
      tolerations:
      - operator: Exists
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      containers:
      - name: cloud-controller-manager
        image: registry.k8s.io/cloud-provider-gcp/cloud-controller-manager:${CCM_VERSION:=v35.0.0}
        command:
        - /cloud-controller-manager
        - --cloud-provider=gce
        - --cloud-config=/etc/gce/gce.conf
        - --cluster-name=${CLUSTER_NAME}
        - --controllers=${CCM_CONTROLLERS:=cloud-node-controller,cloud-node-lifecycle-controller,service-lb-controller}
        - --bind-address=127.0.0.1
        resources:
          requests: {cpu: 100m, memory: 64Mi}
        volumeMounts:
        - {name: config, mountPath: /etc/gce, readOnly: true}
      volumes:
      - name: config
        configMap:
          name: cloud-controller-manager
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cloud-controller-manager
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloud-controller-manager
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, update, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, update, patch]
- apiGroups: [""]
  resources: [nodes/status, services/status]
  verbs: [update, patch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cloud-controller-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-controller-manager}
subjects:
- {kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cloud-controller-manager
  namespace: kube-system
rules:
# It keeps the cluster's id in a ConfigMap, and reads the API server's client CA from another.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cloud-controller-manager
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cloud-controller-manager}
subjects:
- {kind: ServiceAccount, name: cloud-controller-manager, namespace: kube-system}
