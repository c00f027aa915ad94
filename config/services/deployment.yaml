apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll-services
  namespace: kube-system
spec:
  replicas: 2
  selector:
    matchLabels: &selector
      app.kubernetes.io/name: plimsoll-services
  template:
    metadata:
      labels: *selector
    spec:
      serviceAccountName: plimsoll-services
      priorityClassName: system-cluster-critical
      containers:
      - name: services
        image: localhost/plimsoll:dev
        command: [/plimsoll, services, --cloud=gcp]
        args:
        - --enable-l4-neg
        - --enable-l4-netlb-neg
        # The cloud controller manager serves Services without a class: see docs/user/services-gcp.md.
        - --require-load-balancer-class
        - --leader-elect
        - --optional-credentials-file=/credentials/credentials.json
        # You create this ConfigMap: see docs/user/services-gcp.md.
        envFrom:
        - configMapRef: {name: plimsoll-services}
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        ports:
        - {name: healthz, containerPort: 9440}
        - {name: metrics, containerPort: 8443}
        readinessProbe:
          httpGet: {path: /readyz, port: healthz}
        livenessProbe:
          httpGet: {path: /healthz, port: healthz}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 50m, memory: 64Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          runAsUser: 65532
          seccompProfile: {type: RuntimeDefault}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
      # Without the Secret, the controller takes its identity from the metadata server.
      - name: credentials
        secret: {secretName: plimsoll-services, optional: true}
      # The node's identity may be the controller's, and no worker should have its rights.
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: *selector
