# An idle pod with the daemons' image, settings and files. It is there when no daemon can start: before the first token,
# and before `db upgrade`. Whoever may exec into it is an admin.
#   kubectl -n placement exec deploy/placement-cli -- placement get clusters
apiVersion: apps/v1
kind: Deployment
metadata:
  name: placement-cli
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: placement, app.kubernetes.io/component: cli}
  template:
    metadata:
      labels: {app.kubernetes.io/name: placement, app.kubernetes.io/component: cli}
    spec:
      serviceAccountName: placement
      enableServiceLinks: false # The Service's variables would begin with PLACEMENT_, as settings do.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 1
      containers:
        - name: placement
          image: placement-engine
          command: [sleep, infinity]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 2Gi}
          env:
            - {name: HOME, value: /tmp} # Credential plugins keep caches there.
            - {name: PLACEMENT_CONFIG, value: /etc/placement/settings/settings.yaml}
            - name: PLACEMENT_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: placement-database, key: url}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/placement/settings, readOnly: true}
            - {name: kubeconfigs, mountPath: /etc/placement/kubeconfigs, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: placement-settings}
        - name: kubeconfigs
          secret: {secretName: placement-kubeconfigs, optional: true}
        - name: tmp
          emptyDir: {}
