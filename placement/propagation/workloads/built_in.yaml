# The workload kinds that are known beyond Kubernetes' Deployment, StatefulSet, ReplicaSet, Job, CronJob and Pod.
# This file is valid as settings: copy an entry into yours to change it. docs/workloads.md explains the form.
workload_kinds:
  ReplicationController: {}

  Rollout.argoproj.io:
    template_reference_path: spec.workloadRef

  CloneSet.apps.kruise.io:
    claim_templates_path: spec.volumeClaimTemplates

  StatefulSet.apps.kruise.io:
    claim_templates_path: spec.volumeClaimTemplates

  PyTorchJob.kubeflow.org:
    components:
      - for_each: spec.pytorchReplicaSpecs
        replicas: [item.replicas, 1]
        pod_template_path: item.template

  TFJob.kubeflow.org:
    components:
      - for_each: spec.tfReplicaSpecs
        replicas: [item.replicas, 1]
        pod_template_path: item.template

  MPIJob.kubeflow.org:
    components:
      - name: Launcher
        at: spec.mpiReplicaSpecs.Launcher
        replicas: [item.replicas, 1]
        pod_template_path: item.template
      - name: Worker
        at: spec.mpiReplicaSpecs.Worker
        replicas: [item.replicas, 0]
        pod_template_path: item.template

  RayCluster.ray.io:
    components:
      - &ray-head
        name: ray-head
        at: spec
        when: item.headGroupSpec
        pod_template_path: item.headGroupSpec.template
        containers:
          - &ray-autoscaler
            name: autoscaler
            when: item.enableInTreeAutoscaling
            resources_path: item.autoscalerOptions.resources
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: 500m, memory: 512Mi}
      - &ray-workers
        name: "{item.groupName}"
        for_each: spec.workerGroupSpecs
        replicas:
          - {when: item.suspend, then: 0}
          - product:
              - max: [{min: [[item.replicas, 0], item.maxReplicas]}, item.minReplicas]
              - [item.numOfHosts, 1]
        pod_template_path: item.template
    dependency_paths:
      ConfigMap:
        - spec.autoscalerOptions.env.valueFrom.configMapKeyRef.name
        - spec.autoscalerOptions.envFrom.configMapRef.name
      Secret:
        - spec.authOptions.secretName
        - spec.autoscalerOptions.env.valueFrom.secretKeyRef.name
        - spec.autoscalerOptions.envFrom.secretRef.name
        - spec.gcsFaultToleranceOptions.redisPassword.valueFrom.secretKeyRef.name
        - spec.gcsFaultToleranceOptions.redisUsername.valueFrom.secretKeyRef.name

  RayJob.ray.io:
    components:
      - <<: *ray-head
        at: spec.rayClusterSpec
        unless: spec.clusterSelector  # The job then runs on a RayCluster that exists already.
        containers:
          - *ray-autoscaler
          - name: ray-job-submitter
            when: {spec.submissionMode: SidecarMode}
            requests: &ray-submitter-requests {cpu: 500m, memory: 200Mi}
            limits: &ray-submitter-limits {cpu: 1, memory: 1Gi}
      - <<: *ray-workers
        for_each: spec.rayClusterSpec.workerGroupSpecs
        unless: spec.clusterSelector
      - name: ray-job-submitter
        unless: {spec.submissionMode: [HTTPMode, InteractiveMode, SidecarMode]}
        pod_template_path: spec.submitterPodTemplate
        containers:
          - name: ray-job-submitter
            unless: spec.submitterPodTemplate
            requests: *ray-submitter-requests
            limits: *ray-submitter-limits
    dependency_paths:
      ConfigMap:
        - spec.rayClusterSpec.autoscalerOptions.env.valueFrom.configMapKeyRef.name
        - spec.rayClusterSpec.autoscalerOptions.envFrom.configMapRef.name
      Secret:
        - spec.rayClusterSpec.authOptions.secretName
        - spec.rayClusterSpec.autoscalerOptions.env.valueFrom.secretKeyRef.name
        - spec.rayClusterSpec.autoscalerOptions.envFrom.secretRef.name
        - spec.rayClusterSpec.gcsFaultToleranceOptions.redisPassword.valueFrom.secretKeyRef.name
        - spec.rayClusterSpec.gcsFaultToleranceOptions.redisUsername.valueFrom.secretKeyRef.name

  RayService.ray.io:
    components:
      - <<: *ray-head
        at: spec.rayClusterConfig
      - <<: *ray-workers
        for_each: spec.rayClusterConfig.workerGroupSpecs
    dependency_paths:
      ConfigMap:
        - spec.rayClusterConfig.autoscalerOptions.env.valueFrom.configMapKeyRef.name
        - spec.rayClusterConfig.autoscalerOptions.envFrom.configMapRef.name
      Secret:
        - spec.rayClusterConfig.authOptions.secretName
        - spec.rayClusterConfig.autoscalerOptions.env.valueFrom.secretKeyRef.name
        - spec.rayClusterConfig.autoscalerOptions.envFrom.secretRef.name
        - spec.rayClusterConfig.gcsFaultToleranceOptions.redisPassword.valueFrom.secretKeyRef.name
        - spec.rayClusterConfig.gcsFaultToleranceOptions.redisUsername.valueFrom.secretKeyRef.name

  Job.batch.volcano.sh:
    components:
      - name: "{item.name}"
        for_each: spec.tasks
        replicas: [item.replicas, item.minAvailable, 0]
        pod_template_path: item.template
        pod_fields: {priorityClassName: [spec.priorityClassName, item.template.spec.priorityClassName]}
    volume_claims:
      - for_each: spec.volumes
        name: "{item.volumeClaimName}"
      - for_each: spec.volumes
        unless: item.volumeClaimName
        name: "{metadata.name}-pvc-{key}"  # Volcano ends the name at random.
        spec_path: item.volumeClaim

  JobSet.jobset.x-k8s.io:
    components:
      - name: "{item.name}"
        for_each: spec.replicatedJobs
        replicas:
          product:
            - [item.replicas, 1]
            - min: [[item.template.spec.parallelism, 1], item.template.spec.completions]
        pod_template_path: item.template.spec.template
    volume_claims:
      - for_each: spec.volumeClaimPolicies.*.templates
        name: "{item.metadata.name}-{metadata.name}"
        spec_path: item.spec

  # Each of `replicas` groups has `size` pods, of which one is its leader.
  LeaderWorkerSet.leaderworkerset.x-k8s.io:
    components:
      - name: leader
        at: spec.leaderWorkerTemplate
        replicas: [spec.replicas, 1]
        pod_template_path: [item.leaderTemplate, item.workerTemplate]
        volume_claims:
          - for_each: item.volumeClaimTemplates
            name: "{item.metadata.name}-{metadata.name}"
            spec_path: item.spec
      - name: worker
        at: spec.leaderWorkerTemplate
        replicas: {product: [[spec.replicas, 1], {sum: [[item.size, 1], -1]}]}
        pod_template_path: item.workerTemplate
        volume_claims:
          - for_each: item.volumeClaimTemplates
            name: "{item.metadata.name}-{metadata.name}-worker"  # The real names have two ordinals.
            spec_path: item.spec

  # A pod asks for its heap and an overhead. Unless that is given, it is a share of the heap and at least 384Mi.
  SparkApplication.sparkoperator.k8s.io:
    components:
      - name: driver
        pod_template_path: spec.driver.template
        pod_fields:
          affinity: spec.driver.affinity
          containers: spec.driver.sidecars
          hostNetwork: spec.driver.hostNetwork
          initContainers: spec.driver.initContainers
          nodeSelector: [spec.nodeSelector, spec.driver.nodeSelector]
          priorityClassName: spec.driver.priorityClassName
          serviceAccountName: spec.driver.serviceAccount
          tolerations: spec.driver.tolerations
          volumes: spec.volumes
        containers:
          - name: spark-kubernetes-driver
            requests:
              cpu:
                - spec.driver.coreRequest
                - spec.sparkConf.spark.kubernetes.driver.request.cores
                - spec.driver.cores
                - spec.sparkConf.spark.driver.cores
                - 1
              memory: &driver-memory
                sum:
                  - &driver-heap {java_mebibytes: [spec.driver.memory, spec.sparkConf.spark.driver.memory, 1Gi]}
                  - - java_mebibytes: [spec.driver.memoryOverhead, spec.sparkConf.spark.driver.memoryOverhead]
                    - max:
                        - 384Mi
                        - round_down:
                            - product:
                                - *driver-heap
                                - - spec.sparkConf.spark.driver.memoryOverheadFactor
                                  - &overhead-factor
                                    - spec.memoryOverheadFactor
                                    - spec.sparkConf.spark.kubernetes.memoryOverheadFactor
                                    - {when: {spec.type: [Python, R]}, then: 0.4}
                                    - 0.1
                            - 1Mi
            limits:
              cpu: [spec.driver.coreLimit, spec.sparkConf.spark.kubernetes.driver.limit.cores]
              memory: {max: [{java_mebibytes: spec.driver.memoryLimit}, *driver-memory]}
              "{spec.driver.gpu.name}": spec.driver.gpu.quantity
      - name: executor
        replicas:
          - when: spec.dynamicAllocation.enabled
            then: &initial-executors
              max:
                - &instances [spec.executor.instances, spec.sparkConf.spark.executor.instances]
                - [spec.dynamicAllocation.initialExecutors, spec.sparkConf.spark.dynamicAllocation.initialExecutors]
                - [spec.dynamicAllocation.minExecutors, spec.sparkConf.spark.dynamicAllocation.minExecutors]
                - 0
          - {when: spec.sparkConf.spark.dynamicAllocation.enabled, then: *initial-executors}
          - *instances
          - 1
        pod_template_path: spec.executor.template
        pod_fields:
          affinity: spec.executor.affinity
          containers: spec.executor.sidecars
          hostNetwork: spec.executor.hostNetwork
          initContainers: spec.executor.initContainers
          nodeSelector: [spec.nodeSelector, spec.executor.nodeSelector]
          priorityClassName: spec.executor.priorityClassName
          serviceAccountName: spec.executor.serviceAccount
          tolerations: spec.executor.tolerations
          volumes: spec.volumes
        containers:
          - name: spark-kubernetes-executor
            requests:
              cpu:
                - spec.executor.coreRequest
                - spec.sparkConf.spark.kubernetes.executor.request.cores
                - spec.executor.cores
                - spec.sparkConf.spark.executor.cores
                - 1
              memory: &executor-memory
                sum:
                  - &executor-heap {java_mebibytes: [spec.executor.memory, spec.sparkConf.spark.executor.memory, 1Gi]}
                  - - java_mebibytes: [spec.executor.memoryOverhead, spec.sparkConf.spark.executor.memoryOverhead]
                    - max:
                        - 384Mi
                        - round_down:
                            - product:
                                - *executor-heap
                                - [spec.sparkConf.spark.executor.memoryOverheadFactor, *overhead-factor]
                            - 1Mi
                  - - when: {spec.type: Python}
                      then: {java_mebibytes: spec.sparkConf.spark.executor.pyspark.memory}
                    - 0
                  - - when: spec.sparkConf.spark.memory.offHeap.enabled
                      then: {java_bytes: spec.sparkConf.spark.memory.offHeap.size}
                    - 0
            limits:
              cpu: [spec.executor.coreLimit, spec.sparkConf.spark.kubernetes.executor.limit.cores]
              memory: {max: [{java_mebibytes: spec.executor.memoryLimit}, *executor-memory]}
              "{spec.executor.gpu.name}": spec.executor.gpu.quantity
    dependency_paths:
      ConfigMap:
        - spec.sparkConfigMap
        - spec.hadoopConfigMap
        - spec.driver.configMaps.name
        - spec.driver.env.valueFrom.configMapKeyRef.name
        - spec.driver.envFrom.configMapRef.name
        - spec.executor.configMaps.name
        - spec.executor.env.valueFrom.configMapKeyRef.name
        - spec.executor.envFrom.configMapRef.name
      Secret:
        - spec.imagePullSecrets
        - spec.driver.secrets.name
        - spec.driver.env.valueFrom.secretKeyRef.name
        - spec.driver.envFrom.secretRef.name
        - spec.executor.secrets.name
        - spec.executor.env.valueFrom.secretKeyRef.name
        - spec.executor.envFrom.secretRef.name

  # `resources` is the newer spelling of `resource`. A limit is the request times a factor, unless it is given.
  FlinkDeployment.flink.apache.org:
    components:
      - name: jobmanager
        replicas: {max: [spec.jobManager.replicas, 1]}
        base_template_path: spec.podTemplate
        pod_template_path: spec.jobManager.podTemplate
        pod_fields: {serviceAccountName: spec.serviceAccount}
        containers:
          - name: flink-main-container
            resources_path: spec.jobManager.resources  # For GPUs and the like. Flink works out CPU and memory.
          - name: flink-main-container
            requests:
              cpu: &jobmanager-cpu
                - spec.jobManager.resources.requests.cpu
                - spec.jobManager.resources.limits.cpu
                - spec.jobManager.resource.cpu
                - spec.flinkConfiguration.kubernetes.jobmanager.cpu.amount
                - 1
              memory: &jobmanager-memory
                java_bytes:
                  - spec.jobManager.resources.requests.memory
                  - spec.jobManager.resources.limits.memory
                  - spec.jobManager.resource.memory
                  - spec.flinkConfiguration.jobmanager.memory.process.size
              ephemeral-storage:
                - spec.jobManager.resources.requests.ephemeral-storage
                - spec.jobManager.resource.ephemeralStorage
            limits:
              cpu:
                - spec.jobManager.resources.limits.cpu
                - product: [*jobmanager-cpu, [spec.flinkConfiguration.kubernetes.jobmanager.cpu.limit-factor, 1]]
              memory:
                - java_bytes: spec.jobManager.resources.limits.memory
                - product: [*jobmanager-memory, [spec.flinkConfiguration.kubernetes.jobmanager.memory.limit-factor, 1]]
              ephemeral-storage:
                - spec.jobManager.resources.limits.ephemeral-storage
                - spec.jobManager.resource.ephemeralStorage
      - name: taskmanager
        replicas:
          - spec.taskManager.replicas
          - when: spec.job
            then:
              quotient:
                - max: [[spec.job.parallelism, spec.flinkConfiguration.parallelism.default], 1]
                - [spec.flinkConfiguration.taskmanager.numberOfTaskSlots, 1]
          - {when: {spec.mode: standalone}, then: 1}
          - 0  # A native session cluster starts task managers only as jobs arrive.
        base_template_path: spec.podTemplate
        pod_template_path: spec.taskManager.podTemplate
        pod_fields: {serviceAccountName: spec.serviceAccount}
        containers:
          - name: flink-main-container
            resources_path: spec.taskManager.resources  # For GPUs and the like. Flink works out CPU and memory.
          - name: flink-main-container
            requests:
              cpu: &taskmanager-cpu
                - spec.taskManager.resources.requests.cpu
                - spec.taskManager.resources.limits.cpu
                - spec.taskManager.resource.cpu
                - spec.flinkConfiguration.kubernetes.taskmanager.cpu.amount
                - spec.flinkConfiguration.taskmanager.numberOfTaskSlots
                - 1
              memory: &taskmanager-memory
                java_bytes:
                  - spec.taskManager.resources.requests.memory
                  - spec.taskManager.resources.limits.memory
                  - spec.taskManager.resource.memory
                  - spec.flinkConfiguration.taskmanager.memory.process.size
              ephemeral-storage:
                - spec.taskManager.resources.requests.ephemeral-storage
                - spec.taskManager.resource.ephemeralStorage
            limits:
              cpu:
                - spec.taskManager.resources.limits.cpu
                - product: [*taskmanager-cpu, [spec.flinkConfiguration.kubernetes.taskmanager.cpu.limit-factor, 1]]
              memory:
                - java_bytes: spec.taskManager.resources.limits.memory
                - product:
                    - *taskmanager-memory
                    - [spec.flinkConfiguration.kubernetes.taskmanager.memory.limit-factor, 1]
              ephemeral-storage:
                - spec.taskManager.resources.limits.ephemeral-storage
                - spec.taskManager.resource.ephemeralStorage
