# It has no rights in this cluster. Bind a cloud identity to it for credential plugins.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: placement
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: placement
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: placement, app.kubernetes.io/component: daemon}
  template:
    metadata:
      labels: {app.kubernetes.io/name: placement, app.kubernetes.io/component: daemon}
    spec:
      serviceAccountName: placement
      enableServiceLinks: false # The Service's variables would begin with PLACEMENT_, as settings do.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: placement, app.kubernetes.io/component: daemon}
      containers:
        - name: placement
          image: placement-engine
          args: [serve]
          ports:
            - {name: http, containerPort: 8080}
          # At its start a daemon waits up to a minute for the database before it listens.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 45
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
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
---
apiVersion: v1
kind: Service
metadata:
  name: placement
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {app.kubernetes.io/name: placement, app.kubernetes.io/component: daemon}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: placement
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: placement, app.kubernetes.io/component: daemon}
