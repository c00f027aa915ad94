apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll-services
  namespace: kube-system
spec:
  template:
    spec:
      containers:
      - name: services
        command: [/plimsoll, services, --cloud=azure]
        args:
        - --cloud-config=/credentials/azure.json
        - --cluster-name=$(CLUSTER_NAME)
        - --leader-elect
        # You create this ConfigMap, with CLUSTER_NAME: see docs/user/services-azure.md.
        envFrom:
        - configMapRef: {name: plimsoll-services}
      volumes:
      # You create this Secret: see docs/user/services-azure.md.
      - name: credentials
        secret: {secretName: plimsoll-services, optional: false}
