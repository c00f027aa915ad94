apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capg-leader-election-role
  namespace: capg-system
rules:
  # Not limited by name, since each further shard has a Lease of its own.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capg-leader-election-rolebinding
  namespace: capg-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capg-leader-election-role
subjects:
  - kind: ServiceAccount
    name: capg-manager
    namespace: capg-system
